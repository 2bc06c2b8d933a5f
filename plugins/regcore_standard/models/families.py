"""The models' options. Their fields are in the modules beside this one, so that reading a spec loads no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

import attrs

from regcore import InputError, component, option

if TYPE_CHECKING:
    from regcore import Domain, Grid, Series
    from regcore_standard.models.linear import AffineField, RigidField, ShiftField
    from regcore_standard.models.network import NetworkField
    from regcore_standard.models.spline import SplineField, VelocityField

STEP_VOXELS = 0.25
"""How far a parameter in millimetres may move in one step, in voxels of the level."""

_AUTO_LEAST_VOXELS = 4
_LEAST_VOXELS, _MOST_SIDES = 0.5, 100  # a spacing beyond these is a slip of the unit


@component
class Translation:
    """One shift for each frame."""

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def build(self, domain: Domain) -> ShiftField:
        from regcore_standard.models.linear import ShiftField

        return ShiftField(self, domain)


@component
class Rigid(Translation):
    """A rotation and a shift for each frame."""

    def build(self, domain: Domain) -> RigidField:
        from regcore_standard.models.linear import RigidField

        return RigidField(self, domain)


@component
class Affine(Translation):
    """A matrix and a shift for each frame."""

    def build(self, domain: Domain) -> AffineField:
        from regcore_standard.models.linear import AffineField

        return AffineField(self, domain)


@component
class BSpline:
    """Each frame has its own displacement at each point of a lattice."""

    spacing_mm: float | Literal["auto", "voxel"] = option(
        default="auto",
        above=0,
        help='Between control points. "auto" cuts the longest side into `cells`, of at least '
        f'{_AUTO_LEAST_VOXELS} voxels; "voxel" puts one on each voxel.',
    )
    cells: int = option(default=32, at_least=1, help='Along the longest side, where the spacing is "auto".')

    def check(self, series: Series) -> None:
        grid = series.grid
        least_mm, most_mm = _LEAST_VOXELS * grid.spacing[list(grid.axes)].min(), _MOST_SIDES * grid.extent.max()
        if not isinstance(self.spacing_mm, str) and not least_mm <= self.spacing_mm <= most_mm:
            raise InputError(
                f"spacing_mm = {self.spacing_mm:g} does not suit these images: "
                f"a B-spline needs between {least_mm:.3g} and {most_mm:.0f} mm here"
            )

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def build(self, domain: Domain) -> SplineField:
        from regcore_standard.models.spline import SplineField

        return SplineField(self, domain)

    def coarsened(self, factor: int, domain: Domain) -> BSpline:
        """The same model on a lattice that is `factor` times as coarse."""
        return cast(BSpline, attrs.evolve(cast(Any, self), spacing_mm=factor * self._spacing_mm(domain.grid)))

    def lattice(self, grid: Grid) -> Grid:
        """The control points. One lies at the grid's centre, so that lattices of doubled spacing nest."""
        import numpy as np

        from regcore import Grid
        from regcore_standard.numerics.splines import SplineLattice

        if self.spacing_mm == "voxel":
            return grid
        spacing, axes = self._spacing_mm(grid), list(grid.axes)
        shape, affine = np.ones(3), grid.affine.copy()
        shape[axes] = SplineLattice.nesting(grid.extent.tolist(), spacing).sizes
        affine[:3, axes] = spacing * grid.basis.T
        affine[:3, 3] = grid.centre - affine[:3, :3] @ (shape - 1) / 2
        return Grid(shape, affine)

    def _spacing_mm(self, grid: Grid) -> float:
        voxel_mm = float(grid.spacing[list(grid.axes)].min())
        if self.spacing_mm == "auto":
            return max(float(grid.extent.max()) / self.cells, _AUTO_LEAST_VOXELS * voxel_mm)
        return voxel_mm if self.spacing_mm == "voxel" else self.spacing_mm


@component
class BSplineVelocity(BSpline):
    """Each frame has its own stationary velocity, whose flow is invertible as long as the lattice resolves it."""

    has_velocity: ClassVar[bool] = True

    squarings: int = option(default=6, at_least=0, at_most=16, help="The flow is taken in 2^squarings steps.")

    def build(self, domain: Domain) -> VelocityField:
        from regcore_standard.models.spline import VelocityField

        return VelocityField(self, domain)


@component
class MLP:
    """Position is scaled by one factor, so that the domain's longest side runs from -1 to 1."""

    layers: int = option(default=5, at_least=1, at_most=32, help="Hidden tanh layers.")
    width: int = option(default=64, at_least=1, at_most=4096, help="Units in each.")
    time_scale: float = option(
        default=1.0, above=0, help="How far the time input runs from the first frame to the last."
    )
    first_scale: float | None = option(
        default=4.0,
        above=0,
        at_most=100,
        help="Standard deviation of the first layer's initial weights and biases. Units then start bent at different "
        "places, and detail is learnt much sooner. With false, they are Xavier's weights and zero biases.",
    )
    fade_mm: float = option(
        default=20.0, above=0, help="Beyond the region that was fitted, motion fades to nothing over this distance."
    )

    def build(self, domain: Domain) -> NetworkField:
        from regcore_standard.models.network import NetworkField

        return NetworkField(self, domain)


@component
class FourierMLP(MLP):
    """The network sees cos(Bx) and sin(Bx) in place of the scaled position x (Tancik et al. 2020)."""

    first_scale: float | None = option(
        default=None, above=0, at_most=100, help="As for `mlp`; the features already bend the units."
    )
    features: int = option(default=8, at_least=3, at_most=4096, help="Rows of B.")
    sigma: float = option(default=4.0, above=0, at_most=1000, help="Standard deviation of B's random entries.")
