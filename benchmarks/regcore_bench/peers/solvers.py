"""The options of the tools that regcore is compared with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from regcore import component, option

if TYPE_CHECKING:
    from regcore import Context, Series, Transform


@component
class Demons:
    """Each frame is registered to the reference, on levels that are smoothed and shrunk within the slices alone."""

    iterations: tuple[int, ...] = option(
        default=(40, 40, 20), at_least=1, help="At each level, coarsest first; each is twice as fine as the last."
    )
    sigma_voxels: float = option(default=1.5, above=0, help="Smoothing of the field within the slices.")
    sigma_slices: float = option(default=0.5, above=0, help="And across them.")
    margin_mm: float | None = option(
        default=None, at_least=0, help="Crop to this far round the wall, or else the labels."
    )

    def problems(self) -> Iterator[str]:
        if not self.iterations:
            yield "iterations: give at least one level"

    def check(self, series: Series) -> None:
        from regcore_bench.peers.demons import load_simpleitk

        load_simpleitk()

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore_bench.peers.demons import solve

        return solve(self, series, earlier, context)


@component
class SyN:
    """Each frame is registered to the reference. The defaults are antspyx's."""

    affine: bool = option(default=False, help='Start with an affine stage: "SyN" in place of "SyNOnly".')
    metric: Literal["mattes", "meansquares", "CC", "demons"] = option(default="mattes", help="ANTs' similarity.")
    sampling: int = option(default=32, at_least=1, help="Bins for mattes; the window's radius in voxels for CC.")
    iterations: tuple[int, ...] = option(default=(40, 20, 0), at_least=0, help="At each level, coarsest first.")
    step: float = option(default=0.2, above=0, help="The gradient step.")
    flow_variance: float = option(default=3.0, at_least=0, help="Smoothing of each update, in voxels².")
    total_variance: float = option(default=0.0, at_least=0, help="Smoothing of the whole field, in voxels².")
    margin_mm: float | None = option(
        default=None, at_least=0, help="Crop to this far round the wall, or else the labels."
    )

    def check(self, series: Series) -> None:
        from regcore_bench.peers.syn import load_ants

        load_ants()

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore_bench.peers.syn import solve

        return solve(self, series, earlier, context)
