"""The `dft-shift` solver."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from regcore import InputError, component, option

if TYPE_CHECKING:
    from regcore import Context, Series, Transform


@component
class DftShift:
    """One shift for each frame of a slice: the one that correlates it best with the reference.

    Bright blood correlates best with a dark-blood frame's wall, so a shift far beyond that of the edges yields to it.
    """

    upsampling: int = option(default=100, help="The shifts are found to 1/this of a pixel.", at_least=1, at_most=200)
    crop: Literal["none", "moving", "labels"] = option(
        default="none", help="Compare whole frames, a square round what moves most, or a square round the labels."
    )
    crop_mm: float = option(default=112.0, help="The side of that square.", above=0, at_most=10_000)

    def check(self, series: Series) -> None:
        if self.crop == "labels" and series.labels is None:
            raise InputError('crop = "labels" needs --labels; without them, use crop = "moving"')

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore_dtcmr.motion.correlation import register

        return register(self, series, earlier, context)
