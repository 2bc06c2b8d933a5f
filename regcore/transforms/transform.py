"""Transforms: points of the reference frame in, the same tissue in other frames out, in world millimetres."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import attrs
import numpy as np
import torch
from torch import Tensor, nn

from regcore.data.grid import Box, Grid
from regcore.data.series import Series

if TYPE_CHECKING:
    from regcore.protocols import Model

POINTS_PER_CHUNK = 2**18
_SAME_SLICE = 1e-3  # in slices: how far a grid's planes may stray from those of a stack


class Transform(nn.Module):
    """φ, with `registered(x) = frame(φ(x))`. Only `forward` is required; the rest may be made faster.

    `points` is float32 RAS millimetres, (N, 3) when all frames share it and else (F, N, 3); `frames` is (F,) integers.
    """

    holds_earlier = False
    """A solver sets this on a result that has the earlier stages' motion in it, and so takes their place."""

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        """(F, N, 3) moved points."""
        raise NotImplementedError

    if TYPE_CHECKING:

        def __call__(self, points: Tensor, frames: Tensor) -> Tensor: ...

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The moved points, and the exact (F, N, 3, 3) derivatives ∂φᵢ/∂xⱼ."""
        training = torch.is_grad_enabled()
        with torch.enable_grad():
            start = points.expand(len(frames), -1, -1).clone().requires_grad_()
            moved = self(start, frames)
            rows = [
                torch.autograd.grad(part.sum(), start, create_graph=training, retain_graph=True)[0]
                for part in moved.unbind(-1)
            ]
        return moved if training else moved.detach(), torch.stack(rows, dim=-2)

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        """(F, X, Y, Z, 3): where the voxel centres of a grid go. It need not be contiguous."""
        return self._map_voxels(torch.from_numpy(grid.points(np.float32)).to(frames.device), frames)

    def _map_voxels(self, points: Tensor, frames: Tensor) -> Tensor:
        """Of (..., X, Y, Z, 3) points, in chunks. In memory the result is (F, 3, Z, Y, X), the order of an image."""
        rows = points.transpose(-4, -2)
        chunks = rows.flatten(-4, -2).split(max(1, POINTS_PER_CHUNK // len(frames)), dim=-2)
        moved = torch.cat([self(chunk, frames).mT for chunk in chunks], dim=2)
        return moved.view(len(frames), 3, *rows.shape[-4:-1]).permute(0, 4, 3, 2, 1)

    def support(self, grid: Grid) -> Box:
        """The box of a grid's voxels outside which this is the identity in every frame."""
        return grid.whole_box

    def separate_boxes(self, grid: Grid) -> list[tuple[Box, Transform]]:
        """Boxes that tile a grid and exchange no tissue, each with its own transform. They are resampled apart."""
        return [(grid.whole_box, self)]


@attrs.frozen(eq=False)
class Domain:
    """What a model is built for: a grid, often cropped to the region of interest, and the frames."""

    grid: Grid
    frame_count: int
    reference: int

    @classmethod
    def of(cls, series: Series) -> Domain:
        return cls(series.grid, len(series), series.reference)


class Field(Transform):
    """The transform of a model, which is stored as the model's options, the domain and `state_dict()`.

    A subclass writes `displacement` in local coordinates: millimetres from the domain's centre along
    `domain.grid.basis`, so D = 2 of them on a slice and 3 in a volume. The reference frame never moves.

    Examples:
        >>> class Stretching(Field):
        ...     def displacement(self, local, frames):
        ...         return 0.1 * frames[:, None, None] * local
        >>> field = Stretching(None, Domain(Grid((21, 21), np.eye(4)), frame_count=2, reference=0))
        >>> field(torch.tensor([[20.0, 10, 0]]), torch.tensor([0, 1]))  # 10 mm from the centre
        tensor([[[20., 10.,  0.]],
                [[21., 10.,  0.]]])
    """

    centre: Tensor
    basis: Tensor

    def __init__(self, model: Model, domain: Domain) -> None:
        super().__init__()
        self.model = model
        self.domain = domain
        for name in ("centre", "basis"):
            value = torch.tensor(getattr(domain.grid, name), dtype=torch.float32)
            self.register_buffer(name, value, persistent=False)

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        """(F, N, D) millimetres at (N, D) or (F, N, D) local points."""
        raise NotImplementedError

    def with_gradient(self, local: Tensor, frames: Tensor) -> tuple[Tensor, Tensor] | None:
        """Optional and faster than autograd: the displacement and its (F, N, D, D) derivatives ∂uᵢ/∂xⱼ."""
        return None

    def velocity(self, local: Tensor, frames: Tensor) -> Tensor:
        """(F, N, D) stationary velocity, where the model has `has_velocity = True`."""
        raise NotImplementedError

    def to_local(self, points: Tensor) -> Tensor:
        """(..., 3) world points as (..., D) local ones."""
        return (points - self.centre) @ self.basis.T

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self.displace(points, self.displacement(self.to_local(points), frames), frames)

    def displace(self, points: Tensor, displacement: Tensor, frames: Tensor) -> Tensor:
        """World points moved by (F, N, D) local displacements, except in the reference frame."""
        return points + displacement @ self._bases(frames)

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        exact = self.with_gradient(self.to_local(points), frames)
        if exact is None:
            return super().with_jacobian(points, frames)
        displacement, gradient = exact
        to_world = torch.kron(self.basis.contiguous(), self.basis.contiguous()) * self._moves(frames)
        jacobian = (gradient.flatten(-2) @ to_world).unflatten(-1, (3, 3)) + torch.eye(3).to(points)
        return self.displace(points, displacement, frames), jacobian

    def _moves(self, frames: Tensor) -> Tensor:
        return (frames != self.domain.reference)[:, None, None]

    def _bases(self, frames: Tensor) -> Tensor:
        return self.basis * self._moves(frames)


class Composed(Transform):
    """`outer(inner(x))`. A later stage is the inner one, so that it works on the reference grid."""

    def __init__(self, inner: Transform, outer: Transform) -> None:
        super().__init__()
        self.inner = inner
        self.outer = outer

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self.outer(self.inner(points, frames), frames)

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        between, first = self.inner.with_jacobian(points, frames)
        moved, second = self.outer.with_jacobian(between, frames)
        return moved, second @ first

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        return self.outer._map_voxels(self.inner.map_grid(grid, frames), frames)

    def support(self, grid: Grid) -> Box:
        pairs = zip(self.inner.support(grid), self.outer.support(grid), strict=True)
        return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)


def compose(inner: Transform, outer: Transform | None) -> Transform:
    """`outer(inner(x))`, where `outer` is what the earlier stages found, if there were any."""
    return inner if outer is None or inner.holds_earlier else Composed(inner, outer)


class Slicewise(Transform):
    """One in-plane transform for each slice of a grid. A point follows its nearest slice."""

    def __init__(self, grid: Grid, transforms: Sequence[Transform]) -> None:
        super().__init__()
        self.grid = grid
        self.slices = nn.ModuleList(transforms)

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        across = points.new_tensor(self.grid.inverse[self.grid.slice_axis])
        nearest = (points @ across[:3] + across[3]).round().clamp(0, len(self.slices) - 1).long()
        moved = points.expand(len(frames), -1, -1).clone()
        for index in nearest.unique().tolist():
            own = nearest == index
            columns = own if own.ndim == 1 else own.any(dim=0)
            result = self.slices[index](points[..., columns, :], frames)
            moved[:, columns] = torch.where(own[..., columns, None], result, moved[:, columns])
        return moved

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        axis = self.grid.slice_axis
        across = self.grid.inverse[axis] @ grid.affine
        if np.abs(across[:3] - np.eye(3)[axis]) @ grid.shape > _SAME_SLICE or grid.slice_axis != axis:
            return super().map_grid(grid, frames)
        nearest = np.rint(across[3] + np.arange(grid.shape[axis])).clip(0, len(self.slices) - 1).astype(int)
        parts = [
            cast(Transform, self.slices[own]).map_grid(grid.crop(grid.slice_box(index)), frames)
            for index, own in enumerate(nearest.tolist())
        ]
        return torch.cat(parts, dim=1 + axis)

    def separate_boxes(self, grid: Grid) -> list[tuple[Box, Transform]]:
        if not grid.matches(self.grid):
            return super().separate_boxes(grid)
        return [(grid.slice_box(index), cast(Transform, part)) for index, part in enumerate(self.slices)]
