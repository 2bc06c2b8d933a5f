"""A motion seen from another frame than the one that it was tracked from."""

from __future__ import annotations

import attrs
import torch
from torch import Tensor

from regcore import Box, Domain, Field, Grid, Model, Transform, component, invert_points, option
from regcore_cine.tracking.modes import MotionModes


class Rebased(Transform):
    """φₜ ∘ φᵣ⁻¹: points of a frame r in, and the same tissue in other frames out."""

    def __init__(self, motion: Transform, frame: int) -> None:
        super().__init__()
        self.motion, self.frame = motion, frame
        self._known = (torch.empty(0), torch.empty(0))

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        if points.requires_grad:  # a later stage is being fitted through this one
            moved, jacobian = self.with_jacobian(points.detach(), frames)
            return moved + (jacobian @ (points - points.detach())[..., None])[..., 0]
        return torch.where(self._moves(frames), self.motion(self._origins(points), frames), points)

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        if points.requires_grad:
            return self(points, frames), self.with_jacobian(points.detach(), frames)[1]
        origins = self._origins(points)
        moved, jacobian = self.motion.with_jacobian(origins, frames)
        there = self.motion.with_jacobian(origins.reshape(-1, 3), frames.new_tensor([self.frame]))[1]
        back = torch.linalg.inv_ex(there).inverse.view(*origins.shape, 3)
        return torch.where(self._moves(frames), moved, points), jacobian @ back

    def support(self, grid: Grid) -> Box:
        return self.motion.support(grid)

    def _moves(self, frames: Tensor) -> Tensor:
        return (frames != self.frame)[:, None, None]

    def _origins(self, points: Tensor) -> Tensor:
        """Where the points lie in the frame that the motion starts from. Frame after frame asks for the same ones."""
        asked, found = self._known
        if asked.shape != points.shape or asked.device != points.device or not torch.equal(asked, points):
            self.motion.cpu()
            found = torch.from_numpy(invert_points(self.motion, points.cpu().numpy(), self.frame)[0])
            self.motion.to(points.device)
            self._known = points.clone(), (found := found.view(points.shape).to(points))
        return found


@component
class FromEndDiastole:
    """A motion that was tracked from end-diastole, for a series with another reference. It cannot be fitted."""

    motion: Model = option(factory=MotionModes, help="The family of the tracked motion.")
    frame: int = option(default=0, at_least=0, help="End-diastole.")

    def build(self, domain: Domain) -> RebasedField:
        return RebasedField(self, domain, self.motion.build(attrs.evolve(domain, reference=self.frame))).requires_grad_(
            False
        )


class RebasedField(Field):
    """`Rebased`, as a result can store it."""

    def __init__(self, model: FromEndDiastole, domain: Domain, motion: Field) -> None:
        super().__init__(model, domain)
        self.rebased = Rebased(motion, domain.reference)

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self.rebased(points, frames)

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.rebased.with_jacobian(points, frames)

    def support(self, grid: Grid) -> Box:
        return self.rebased.support(grid)


def with_reference(motion: Transform, reference: int) -> Field:
    """A field for points of another reference frame."""
    motion = as_tracked(motion)
    assert isinstance(motion, Field)
    if reference == (own := motion.domain.reference):
        return motion
    model = FromEndDiastole(motion=motion.model, frame=own)
    return RebasedField(model, attrs.evolve(motion.domain, reference=reference), motion).to(motion.centre.device)


def as_tracked(transform: Transform) -> Transform:
    """`with_reference`, undone."""
    return transform.rebased.motion if isinstance(transform, RebasedField) else transform


def seen_from(transform: Transform, reference: int, frame: int) -> Transform:
    """The same motion for points of another frame than the transform's `reference`."""
    if frame == reference:
        return transform
    if isinstance(transform, RebasedField):
        motion = transform.rebased.motion
        assert isinstance(motion, Field)
        return seen_from(motion, motion.domain.reference, frame)
    return Rebased(transform, frame)
