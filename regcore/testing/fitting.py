"""Checks for the parts of an optimiser."""

import attrs
import torch
from torch import Tensor

from regcore.context import Context
from regcore.protocols import (
    HasStepSize,
    HasVelocity,
    Loss,
    Model,
    Regularizer,
    Sampler,
    Step,
    TakesWeights,
    Windowed,
    declares,
)
from regcore.testing.common import check_options, check_transform, require, require_close
from regcore.testing.examples import devices, example_series, inner_points
from regcore.transforms.transform import Domain, Field


def _perturb(field: Field, points: Tensor, frames: Tensor) -> None:
    """Add noise to the parameters, whatever their scale, until points move by about half a millimetre."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        start = field(points, frames)
        for attempt in range(40):
            for parameter in field.parameters():
                parameter.add_(
                    torch.randn(parameter.shape, generator=generator).to(parameter), alpha=1e-5 * 1.5**attempt
                )
            if (field(points, frames) - start).norm(dim=-1).max() > 0.5:
                return
    raise AssertionError("its parameters do not move points")


def _require_gradients(value: Tensor, inputs: list[Tensor], what: str) -> None:
    require(value.ndim == 0 and value.isfinite(), f"{what} is not one finite number")
    require(value.requires_grad, f"{what} is not differentiable")
    gradients = [g for g in torch.autograd.grad(value, inputs, allow_unused=True) if g is not None]
    require(all(g.isfinite().all() for g in gradients), f"{what} has gradients that are not finite")


def check_model(model: Model) -> None:
    """In 2D and 3D, for a pair and a series: identity at the start, gradients, Jacobian, storage and devices."""
    check_options(model, Model)
    require(not isinstance(model, HasStepSize) or model.step_size(1.0) > 0, "its step size is not above 0")
    for series in (example_series(2, frames=2), example_series(2, frames=5), example_series(3)):
        field = model.build(Domain.of(series))
        points, frames = inner_points(series.grid), torch.arange(len(series))
        require(field.model == model, "the field must be built with the model itself")
        require_close(field(points, frames), points.expand(len(frames), -1, -1), 0.1, "it starts off the identity")
        _perturb(field, points, frames)
        moved, jacobian = field.with_jacobian(points, frames)
        learnt: list[Tensor] = [parameter for parameter in field.parameters() if parameter.requires_grad]
        _require_gradients(moved.square().mean() + jacobian.square().mean(), learnt, "a function of the motion")
        check_transform(field, series)
        if declares(model, HasVelocity):
            velocity = field.velocity(field.to_local(points), frames)
            require(velocity.shape == (*moved.shape[:2], series.grid.ndim), "the velocity's shape is not (F, N, D)")


def check_loss(loss: Loss) -> None:
    """A finite scalar with finite gradients, also for equal and for flat images, and lower when they match.

    If it takes weights, patches of no weight must not count.
    """
    check_options(loss, Loss)
    window = loss.window if isinstance(loss, Windowed) else 1
    generator = torch.Generator().manual_seed(0)
    for device in devices():
        fixed, other = torch.rand(2, 3, 400, window**2, generator=generator).to(device)
        pairs = {"unlike": (fixed, other), "equal": (fixed, fixed), "flat": (0 * fixed, 0 * fixed)}
        for name, (first, second) in pairs.items():
            moved = second.clone().requires_grad_()
            _require_gradients(loss(first, moved), [moved], f"the loss of {name} images")
        require(loss(fixed, fixed) < loss(fixed, other), "equal images do not score lower than unlike ones")
        if declares(loss, TakesWeights):
            weights = 2.0 * (torch.arange(400, device=device) < 250).expand(3, -1)
            kept = loss(fixed[:, :250], other[:, :250])
            require_close(
                loss(fixed, other, weights), kept, 1e-4, "patches of no weight count, or the weights' scale does"
            )


def check_regularizer(regularizer: Regularizer, model: Model) -> None:
    """On a model's fields: finite, differentiable, repeatable, and no higher at the identity than away from it."""
    check_options(regularizer, Regularizer)
    for device in devices():
        for series in (example_series(2), example_series(3)):
            field = model.build(Domain.of(series)).to(device)
            points, frames = inner_points(series.grid).to(device), torch.tensor([0, 2], device=device)
            step = Step(field=field, transform=field, points=points, frames=frames, progress=1.0)
            penalty = regularizer.prepare(series, Context(device=device))
            at_rest = penalty(step)
            _require_gradients(at_rest, list(field.parameters()), "the penalty at the identity")
            _perturb(field, points, frames)
            deformed, again = (penalty(attrs.evolve(step)) for _ in range(2))  # a step keeps its Jacobians
            require_close(again, deformed, 1e-6, "the same points give another value, which a line search cannot bear")
            _require_gradients(deformed, list(field.parameters()), "the penalty")
            require(at_rest <= deformed + 1e-6, "the penalty is higher at the identity than away from it")


def check_sampler(sampler: Sampler) -> None:
    """(N, 3) points within the reference frame, on the context's device, that follow the seed."""
    check_options(sampler, Sampler)
    for device in devices():
        for series in (example_series(2), example_series(3)):
            first, again = (sampler.prepare(series, Context(device=device))() for _ in range(2))
            require(first.ndim == 2 and first.shape[1] == 3 and len(first), "the points' shape is not (N, 3)")
            require(first.device.type == device, f"the points are not on {device}")
            require(series.grid.contains(first.cpu().numpy()).mean() > 0.99, "points lie outside the reference frame")
            require_close(again, first, 0, "the same seed gives other points; draw with context.generator")
