"""Simulated cases, written as files so that they are run like any other."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np

from regcore import Array, Series, Transform, component, jacobians, move_points, option, write_nifti
from regcore_bench.datasets.folders import made_once, write_frame_numbers
from regcore_bench.protocols import Case
from regcore_cine.phantoms.ring import ring
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_dtcmr.simulator.case import simulate

_MOST_TRUE_VOXELS = 20_000


@component
class RingPair:
    """The incompressible ring of the WarpPINN paper, on 100 × 100 pixels of 1 mm."""

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [made_once(workspace / "ring", self._write)]

    def _write(self, folder: Path) -> None:
        made = ring()
        grid = made.series.grid
        gradient = jacobians(made.truth, grid.points(), [1])[0].reshape(*grid.shape, 3, 3)
        displacement = move_points(made.truth, grid.points(), [1])[0].reshape(*grid.shape, 3) - grid.points()
        _write_cine(folder, made.series, made.truth, gradient_map=gradient, displacement_map=displacement)


@component
class SimulatedHeart:
    """One simulated heart. What is left out is as in `regcore demo`."""

    clinical: bool = option(default=False, help="Thick slices, a breath-hold each, and little texture in the wall.")
    failing: bool = option(default=False, help="A third of the normal motion.")
    shape: tuple[int, ...] | None = option(default=None, help="Voxels along the three axes.", at_least=1)
    spacing_mm: tuple[float, ...] | None = option(default=None, help="Their size.", above=0)
    thickness_mm: float | None = option(default=None, help="Of a slice.", above=0)
    frames: int | None = option(default=None, help="Through one beat.", at_least=2)
    seed: int = option(default=0, help="Of the texture, the noise and the breath-holds.", at_least=0)

    def problems(self) -> list[str]:
        return [
            f"{name}: give three numbers" for name in ("shape", "spacing_mm") if len(getattr(self, name) or "xyz") != 3
        ]

    def write(self, folder: Path) -> None:
        heart = Ventricle().realistic() if self.clinical else Ventricle()
        changes = {name: getattr(self, name) for name in ("shape", "spacing_mm", "thickness_mm", "frames", "seed")}
        if self.failing:
            changes |= {name: getattr(heart, name) / 3 for name in ("ejection_fraction", "shortening", "twist_deg")}
        made = attrs.evolve(heart, **{name: value for name, value in changes.items() if value is not None}).make()
        strain = {f"{name}_strain_percent": curve for name, curve in made.true_strain().items()}
        _write_cine(folder, made.series, made.truth, **strain)
        write_frame_numbers(folder, made.series.reference, made.end_systole)
        write_nifti(folder / "truth" / "labels_es.nii.gz", made.labels_in(made.end_systole), made.series.grid)


@component
class Ventricles:
    """The cine phantom: a left ventricle that contracts, shortens and twists."""

    hearts: dict[str, SimulatedHeart] = option(
        factory=lambda: {"ventricle": SimulatedHeart()}, help="The cases, by name."
    )

    def problems(self) -> list[str]:
        return _bad_names(self.hearts)

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [made_once(workspace / name, heart.write) for name, heart in self.hearts.items()]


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
        return _bad_names(self.slices)

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [
            made_once(workspace / name, partial(_write_slice, one), labelled=self.labelled)
            for name, one in self.slices.items()
        ]


def _bad_names(names: Iterable[str]) -> list[str]:
    return [
        f"{name!r} is no name; use letters, digits, - and _" for name in names if not re.fullmatch(r"\w[\w-]*", name)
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


def _write_cine(folder: Path, series: Series, motion: Transform, **truth: Array) -> None:
    assert series.labels is not None
    write_nifti(folder / "cine.nii.gz", np.moveaxis(series.stack(), 0, -1), series.grid, series.times_s)
    write_nifti(folder / "labels.nii.gz", series.labels.values, series.grid)
    voxels = np.argwhere(np.asarray(series.mask("wall")))
    voxels = voxels[:: math.ceil(len(voxels) / _MOST_TRUE_VOXELS)]
    points = series.grid.to_world(voxels)
    moves = (move_points(motion, points, range(len(series))) - points).astype(np.float32)
    arrays: dict[str, Any] = {"voxels": voxels, "displacement_ras_mm": moves, **truth}
    np.savez(folder / "truth.npz", **arrays)
