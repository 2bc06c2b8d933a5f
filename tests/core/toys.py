"""Components with analytic answers, so that the core is tested without the plugins' numerics."""

from pathlib import Path
from typing import Literal

import attrs
import nibabel
import numpy as np
import torch

import regcore
from regcore import Check, Domain, Field, Film, Findings, Loss, Picture, Section, Segmentation, Table, component, option
from regcore.testing import example_series


class Stretching(Field):
    """u = frame × (rate × x + wave × sin(x / 10))."""

    def __init__(self, model, domain):
        super().__init__(model, domain)
        self.rate = torch.nn.Parameter(torch.zeros(()))
        self.wave = torch.nn.Parameter(torch.zeros(()))

    def displacement(self, local, frames):
        return frames[:, None, None] * (self.rate * local + self.wave * torch.sin(local.flip(-1) / 10))


@component
class Stretch:
    def build(self, domain):
        return Stretching(self, domain)


def stretching(grid, rate=0.0, wave=0.0, frames=3, reference=0):
    field = Stretch().build(Domain(grid, frames, reference)).requires_grad_(False)
    field.rate += rate
    field.wave += wave
    return field


@component
class Preset:
    """A solver that returns a chosen stretch."""

    rate: float = option(default=0.0, at_least=-1, at_most=1)
    steps: int = option(default=3, above=0)
    noisy: bool = False
    mode: Literal["plain", "interrupt", "diverge"] = "plain"
    weights: Path | None = None
    loss: Loss | None = None
    levels: tuple[int, ...] = option(default=(2, 1), at_least=1)

    def solve(self, series, earlier, context):
        if self.mode == "interrupt":
            raise KeyboardInterrupt
        context.record(*(1 / (1 + step) for step in context.steps(self.steps)))
        rate = np.nan if self.mode == "diverge" else self.rate + self.noisy * 0.01 * float(torch.rand(()))
        return stretching(series.grid, rate, frames=len(series), reference=series.reference)


@component
class Count:
    """An analysis that counts labelled voxels."""

    text: str = "plain"
    crash: bool = False

    def analyse(self, registration, context):
        if self.crash:
            raise RuntimeError("crash")
        mask = registration.series.mask()
        count = 0 if mask is None else mask.sum()
        table = {"text": [self.text], "count": [count]}
        return Findings(
            measures={"labelled_voxels": count, "unknown": np.float32("nan")},
            headline=["labelled_voxels"],
            checks=[Check("no_labels", count > 0, self.text)],
            tables={"count": table},
            maps={"mean": registration.registered.mean(axis=0)},
            sections=[Section(self.text, [self.text, Table(table, self.text)])],
        )


@component
class Drawn:
    """An analysis with one of each kind of picture and of pooled table."""

    text: str = "plain"
    table: Path | None = None

    def analyse(self, registration, context):
        ramp = np.array(regcore.CYCLE_PERCENT) / 100
        chart = regcore.line_chart({self.text: (ramp, ramp), "_b": (ramp, -ramp)}, self.text, self.text, name="ramp")
        tiles = [Picture.from_array(np.full((20, 30), 80 * frame, np.uint8)) for frame in range(3)]
        return Findings(
            measures={"share_percent": 59.0432, "read": self.table.read_text() if self.table else ""},
            headline=["share_percent"],
            sections=[Section("../Views", [chart, *tiles[:2], Film(tiles)])],
            regional={"size_mm": {"left": 1.5, "right": np.nan}},
            curves={"ramp": {"left": ramp}},
            meanings={"share_percent": "A share."},
            methods="Ramps were drawn.",
            thumbnail=Picture.from_array(np.zeros((4, 4), np.uint8), lossy=True),
        )


@component
class Threshold:
    """A segmenter that finds the example's bright ring."""

    level: float = 70.0

    def segment(self, series, context):
        bright = series.stack() > self.level
        if not bright.any():
            return context.note("Nothing is bright.")
        return Segmentation(values=bright.astype(np.uint8), names={"wall": 1}, probabilities=1.0 * bright[:, None])


@component
class Wall:
    """A labeller that names the label 1."""

    name: str = "wall"

    def name_labels(self, series):
        return attrs.evolve(series, labels=attrs.evolve(series.labels, names={self.name: 1}))


regcore.registry().add("labeller", "toy-wall", Wall)
regcore.registry().add("analysis", "toy-drawn", Drawn)
regcore.registry().add("segmenter", "toy-threshold", Threshold)
regcore.registry().add("model", "toy-stretch", Stretch)
regcore.registry().add("solver", "toy", Preset)
regcore.registry().add("analysis", "toy-count", Count)

SPEC = {"stages": {"toy": {"rate": 0.02}}, "analyses": {"toy-count": {}}}


def write_case(folder, ndim=3):
    series = example_series(ndim)
    folder.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.stack(series.frames, -1), series.grid.affine), folder / "cine.nii.gz")
    nibabel.save(nibabel.Nifti1Image(series.labels.values, series.grid.affine), folder / "labels.nii.gz")
    return folder / "cine.nii.gz", folder / "labels.nii.gz"
