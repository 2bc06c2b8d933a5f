"""The model whose parameters a U-Net predicts from the images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from regcore import Context, Domain, Field, InputError, Loss, Series, component, option
from regcore_dtcmr.simulator.training_cases import training_cases
from regcore_dtcmr.texture import PAPER
from regcore_dtcmr.texture.images import blur, compress, is_blank, warp
from regcore_dtcmr.texture.pairs import split
from regcore_dtcmr.texture.planes import FRAMES_PER_BATCH, Planes
from regcore_dtcmr.texture.splines import CONTROL_SPACING, SQUARINGS, basis_of, flow
from regcore_dtcmr.texture.unet import Shipped, VelocityNetwork
from regcore_standard.learning.loop import learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import learning_in_words, trained
from regcore_standard.losses.nmi import NMI
from regcore_standard.models.bspline_velocity import BSplineVelocity, VelocityField
from regcore_standard.numerics.sampling import interpolate

# For each pass of the network: its share of the loss, the blur in pixels, and every how many pixels it is scored.
# Blur lets NMI feel large shifts. It also hides that interpolation smooths noise, which NMI would reward.
SUPERVISION = ((0.15, 2.5, 3), (0.15, 1.5, 3), (0.15, 1.0, 3), (0.2, 0.6, 2), (0.35, 0.6, 1))
# Near a crop's edge, tissue comes from outside it.
MARGIN = 4


@component
class VelocityUNet:
    """A stationary B-spline velocity for each frame of a slice (Wang et al., equations 11 to 13).

    The control points are four pixels apart, and the network is applied five times from coarse to fine. For the
    reference F and a frame M, it learns to minimise −NMI(F, M ∘ exp v) + λ mean ‖v‖² + μ mean ‖∇v‖². Slices whose
    pixels are outside 2.2 to 3.2 mm are resampled for it.
    """

    has_velocity: ClassVar[bool] = True

    weights: Shipped | Path = option(
        default="noisy",
        help="The shipped weights for frames as read, after `pca`, or after `contrast-vae` too; or your own file.",
    )
    training: Schedule = option(factory=Schedule, help="How `regcore train` trains it.")
    loss: Loss = option(factory=lambda: NMI(sigma_bins=0.8), help="What counts as a match in training.")
    velocity_weight: float = option(
        default=0.1, at_least=0, at_most=1e6, help="λ, on the mean squared velocity in half image widths."
    )
    smoothness_weight: float = option(
        default=3.0, at_least=0, at_most=1e6, help="On the velocity's mean squared gradient."
    )

    @property
    def in_words(self) -> str:
        learnt = learning_in_words(self.weights, "simulated slices")
        return f"a U-Net that predicts a B-spline velocity and {learnt} (after {PAPER})"

    def check(self, series: Series) -> None:
        Planes(series.grid)
        trained(VelocityNetwork(), self.weights)

    def step_size(self, voxel_mm: float) -> float:

        return BSplineVelocity().step_size(voxel_mm)

    def build(self, domain: Domain) -> VelocityField:
        spacing_mm = CONTROL_SPACING * Planes(domain.grid).pixel_mm
        field = BSplineVelocity(spacing_mm=spacing_mm, squarings=SQUARINGS).build(domain)
        # A result must open without the user's weights file, so then it is stored as the plain spline that it is.
        if not isinstance(self.weights, Path):
            field.model = self
        return field

    @torch.no_grad()
    def initialise(self, field: Field, series: Series, context: Context) -> None:
        assert isinstance(field, VelocityField)
        if series.grid.ndim != 2:
            raise InputError('the U-Net registers one slice at a time; put its stage under a "per-slice" stage')
        network = trained(VelocityNetwork(), self.weights).to(context.device)
        planes = Planes(series.grid)
        images = compress(planes.images(series)[0].to(context.device))
        velocity = torch.cat(
            [network(images[series.reference].expand_as(part), part)[-1] for part in images.split(FRAMES_PER_BATCH)]
        )
        velocity = velocity * ~is_blank(images)

        # The two lattices share their centre, and all their points unless the pixels were resampled.
        offsets_mm = field.lattice.points().reshape(*field.sizes, 3) - series.grid.centre
        places = offsets_mm @ np.linalg.pinv(planes.steps_mm) / CONTROL_SPACING + (np.array(velocity.shape[2:]) - 1) / 2
        velocity = interpolate(velocity, velocity.new_tensor(places).expand(len(velocity), -1, -1, -1).unbind(-1))
        to_local = velocity.new_tensor(planes.steps_mm @ series.grid.basis.T)
        field.coefficients.copy_(torch.einsum("fpkl,pd->fdkl", velocity, to_local))

    def check_training(self) -> None:
        self.training.start(VelocityNetwork, self.weights)

    def simulate(self, count: int | None, context: Context) -> list[Series]:
        return training_cases(context, count)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        sets = split(cases or training_cases(context), self.training.validation_share, context.seed)
        torch.manual_seed(context.seed)
        network = self.training.start(VelocityNetwork, self.weights)
        learn(network, partial(self.objective, network), sets, self.training, out, context)

    def objective(self, network: VelocityNetwork, fixed: Tensor, moving: Tensor) -> Tensor:
        """Equation 13 for each pass of the network: loss(F, M ∘ exp v) + λ · mean ‖v‖² + μ · mean ‖∇v‖²."""
        velocities = network(fixed, moving)
        basis = basis_of(fixed.shape[-2:], fixed.shape[-2:], fixed.device)
        total = fixed.new_zeros(())
        displacements = flow(torch.cat(velocities), basis).split(len(fixed))
        for velocity, displacement, (share, sigma, every) in zip(velocities, displacements, SUPERVISION, strict=True):
            scored = (..., slice(MARGIN, -MARGIN, every), slice(MARGIN, -MARGIN, every))
            target, source = (_to_unit_range(blur(images, sigma)) for images in (fixed, moving))
            pair = target, warp(source, displacement)
            mismatch = self.loss(*(images[scored].reshape(len(fixed), -1, 1) for images in pair))
            size = (velocity / (fixed.shape[-1] / 2)).square().mean()
            roughness = sum((velocity.diff(dim=axis) / CONTROL_SPACING).square().mean() for axis in (2, 3))
            total = total + share * (mismatch + self.velocity_weight * size + self.smoothness_weight * roughness)
        return total


def _to_unit_range(images: Tensor) -> Tensor:
    return images / images.amax((1, 2, 3), keepdim=True).clamp(min=1)
