"""The slice of `regcore demo dtcmr`."""

from __future__ import annotations

from regcore import Example, component
from regcore_dtcmr.simulator.case import simulate


@component
class DiffusionDemo:
    """A simulated STEAM slice with breathing, and three frames that lose signal."""

    def example(self) -> Example:
        case = simulate(10, pixel_mm=2.8, protocol="steam", snr=25)
        return Example(spec="dtcmr", series=case.series(labelled=True))
