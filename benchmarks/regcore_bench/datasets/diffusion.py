"""Simulated diffusion slices with known motion and tensors."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import Literal

from regcore import component, option
from regcore_bench.datasets.folders import made_once
from regcore_bench.datasets.simulated import bad_names
from regcore_bench.protocols import Case
from regcore_dtcmr.simulator.case import simulate


@component
class SimulatedSlice:
    """One simulated diffusion slice."""

    seed: int = option(default=10, help="Decides the anatomy, the motion and the noise.", at_least=0)
    pixels: int = option(default=96, help="Along each side.", at_least=48)
    pixel_mm: float = option(default=2.8, help="Their size.", above=0)
    frames: int = option(default=63, help="In averages of b = 0 and six directions.", at_least=7)
    protocol: Literal["steam", "spin-echo"] = option(default="steam", help="Dark blood, or bright at b = 0.")
    snr: float | None = option(default=25.0, help="Of the wall at b = 0; false for no noise.", above=0)
    motion: float = option(default=1.0, help="Multiplies the motion; 0 for none.", at_least=0)
    corrupted: int = option(default=3, help="Frames that lose signal.", at_least=0)


@component
class SimulatedSlices:
    """The diffusion simulator. The shipped networks were trained on other seeds of it."""

    slices: dict[str, SimulatedSlice] = option(
        factory=lambda: {"diffusion": SimulatedSlice()}, help="The cases, by name."
    )
    labelled: bool = option(default=False, help="Whether pipelines get the labels. Metrics always do.")

    def problems(self) -> list[str]:
        return bad_names(self.slices)

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [
            made_once(workspace / name, partial(_write_slice, one), labelled=self.labelled)
            for name, one in self.slices.items()
        ]


def _write_slice(one: SimulatedSlice, folder: Path) -> None:
    simulate(
        one.seed,
        shape=(one.pixels, one.pixels),
        frames=one.frames,
        pixel_mm=one.pixel_mm,
        protocol=one.protocol,
        snr=one.snr or math.inf,
        motion=one.motion,
        corrupted=one.corrupted,
    ).write(folder)
