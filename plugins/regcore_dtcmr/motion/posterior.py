"""Gauss–Newton steps for all frames at once, under a Gaussian prior that is learnt from the frames themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from regcore_dtcmr.motion.displacements import DisplacementBasis
from regcore_dtcmr.motion.residuals import LinearisedResiduals
from regcore_standard.numerics.splines import SplineLattice

_FIRST_PRIOR_FRAMES = 1.5  # how many frames' worth of belief the smooth prior keeps
_CONJUGATE_STEPS = 3


class MotionPosterior:
    """The frames' (F, K) spline coefficients, and the (K, K) covariance with which they scatter round their mean.

    Breathing and trigger jitter move each frame by its own amount of a few shared fields. Re-estimating the
    covariance by expectation–maximisation finds those fields, so that clear edges steer featureless tissue.

    The coefficients c minimise ½ ‖r(c)‖²_W + ½ Σ_f (c_f − c̄)ᵀ C⁻¹ (c_f − c̄), and C becomes the mean of
    (c_f − c̄)(c_f − c̄)ᵀ plus each frame's posterior covariance (Dempster, Laird and Rubin 1977).
    """

    def __init__(
        self, lattice: SplineLattice, frames: Tensor, reference: int, scales: Sequence[tuple[float, float]]
    ) -> None:
        """`scales` has the correlation length and the standard deviation, in mm, of each part of the smooth prior."""
        knots = torch.cartesian_prod(*lattice.knots(frames.device)).double()
        squared = (knots[:, None] - knots).square().sum(dim=-1)
        parts = [size**2 * torch.exp(-(squared / (2 * length**2)).clamp(max=30)) for length, size in scales]
        smooth = torch.stack(parts).sum(dim=0) + (scales[-1][1] / 10) ** 2 * torch.eye(len(knots)).to(knots)
        self.covariance = self._smooth = torch.block_diag(smooth, smooth)
        self.coefficients = frames.new_zeros(len(frames), len(self.covariance))
        self._reference = reference

    def update(self, problem: LinearisedResiduals, basis: DisplacementBasis) -> None:
        """One Gauss–Newton step for the coefficients, then one of expectation–maximisation for the covariance."""
        frames = len(self.coefficients)
        precision = _inverse(self.covariance)
        # How uncertain a typical frame stays, for each kind of motion: it preconditions the step and feeds the prior
        kinds = [
            (patterns, _inverse(precision + basis.normal_matrix(problem.mean_slope, weights)))
            for patterns, weights in problem.kinds()
        ]
        step = self._step(problem, basis, precision.float(), [(a, b.float()) for a, b in kinds])
        moved = self.coefficients + step
        # The data fix only the frames' differences. Moving them all alike keeps the anatomy on the reference.
        self.coefficients = moved - moved[self._reference]
        scatter = _centred(self.coefficients).double()
        expected = scatter.T @ scatter + _FIRST_PRIOR_FRAMES * self._smooth
        for patterns, uncertainty in kinds:
            expected.add_(uncertainty, alpha=patterns.shape[1])
        self.covariance = expected / (frames + _FIRST_PRIOR_FRAMES)

    def _step(
        self,
        problem: LinearisedResiduals,
        basis: DisplacementBasis,
        precision: Tensor,
        kinds: Sequence[tuple[Tensor, Tensor]],
    ) -> Tensor:
        def gradient(residuals: Tensor, coefficients: Tensor) -> Tensor:
            forces = problem.slopes * problem.weigh(residuals)[:, None]
            return basis.gather(forces) + _centred(coefficients) @ precision

        def curvature(step: Tensor) -> Tensor:
            x, y = basis.field(step).unbind(dim=1)
            return gradient((x * problem.slopes[:, 0]).addcmul_(y, problem.slopes[:, 1]), step)

        def precondition(force: Tensor) -> Tensor:
            return torch.stack([patterns @ (patterns.T @ force @ inverse) for patterns, inverse in kinds]).sum(dim=0)

        return _conjugate_gradients(curvature, precondition, -gradient(problem.residuals, self.coefficients))


def _centred(coefficients: Tensor) -> Tensor:
    return coefficients - coefficients.mean(dim=0)


def _inverse(matrix: Tensor) -> Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(matrix))


def _conjugate_gradients(
    multiply: Callable[[Tensor], Tensor], precondition: Callable[[Tensor], Tensor], target: Tensor
) -> Tensor:
    solution, direction, previous = torch.zeros_like(target), torch.zeros_like(target), target.new_ones(())
    for _ in range(_CONJUGATE_STEPS):
        preconditioned = precondition(target)
        energy = (target * preconditioned).sum()
        direction = preconditioned + energy / previous * direction
        product = multiply(direction)
        length = energy / ((direction * product).sum() + 1e-20)
        solution, target, previous = solution + length * direction, target - length * product, energy + 1e-20
    return solution
