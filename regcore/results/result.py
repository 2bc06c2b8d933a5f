"""A result folder, read back."""

from __future__ import annotations

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore.data.grid import Array, Grid
from regcore.data.series import Series
from regcore.data.study import Study, require_series
from regcore.data.tables import typed_cell
from regcore.data.trace import Trace
from regcore.errors import InputError
from regcore.protocols import Registration
from regcore.results.findings import Findings
from regcore.results.folder import as_folder, read_summary, series_folder, subject_of
from regcore.results.report import render_overview
from regcore.results.storage import load_frames, load_grids, load_series, load_transform, require_plugin
from regcore.runtime import running
from regcore.specs.registry import registry
from regcore.specs.spec import ANALYSIS_KEYS, Spec, load_spec, overridden_keys
from regcore.specs.toml import read_toml
from regcore.steps import analyse
from regcore.transforms.points import move_points
from regcore.transforms.transform import Transform

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """A result folder. Each part is read when it is first used.

    Of a study, the images, grids and transform are the main series', and `of` gives another's.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = as_folder(folder)
        self.summary = read_summary(self.folder)
        self.subject = subject_of(self.folder)
        """The folder's name, which heads the report."""
        self.main: str = self.summary["main_series"]
        self.names: list[str] = list(self.summary["series"])
        """Those of the study's series."""
        self.name = self.main
        """The one that `series` is."""
        self._of = {self.main: self}

    def of(self, name: str) -> Result:
        """The same result, with another of its series in the main one's place."""
        require_series(name, self.names)
        if name not in self._of:
            other = self._of[name] = Result(self.folder)
            other.name, other._of = name, self._of
        return self._of[name]

    @property
    def series_folder(self) -> Path:
        """Where this series' `registered.nii.gz`, `input` and `maps` lie."""
        return self.folder / series_folder(self.name, self.main)

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        return render_overview(self.summary, self.folder)

    @property
    def tables(self) -> dict[str, dict[str, list[Any]]]:
        """Each table by name, as the columns that `pandas.DataFrame` takes. An unknown number is NaN."""
        paths = [self.folder / name for name in self.summary["files"] if name.startswith("tables/")]
        return {path.stem: _read_columns(path) for path in paths}

    @property
    def measures(self) -> dict[str, Any]:
        return dict(self.summary["measures"])

    @property
    def frame_count(self) -> int:
        return int(self.summary["series"][self.name]["frames"])

    @property
    def reference(self) -> int:
        """The frame that the others were brought onto."""
        return int(self.summary["series"][self.name]["reference"])

    @cached_property
    def grids(self) -> tuple[Grid, ...]:
        """Each frame's grid, without reading the frames as `series` does."""
        grids = load_grids(self.series_folder / "input")
        return grids * (self.frame_count // len(grids))

    @property
    def grid(self) -> Grid:
        """The reference frame's."""
        return self.grids[self.reference]

    @cached_property
    def transform(self) -> Transform:
        return load_transform(self.series_folder / "transform.safetensors")

    @cached_property
    def series(self) -> Series:
        """The original frames, with their labels and facts."""
        return load_series(self.series_folder / "input")

    @cached_property
    def registered(self) -> Array:
        """(F, X, Y, Z): every frame on the reference frame's grid."""
        return np.stack(load_frames(self.series_folder / "registered.nii.gz", self.grid))

    @property
    def registration(self) -> Registration:
        return Registration(series=self.series, transform=self.transform, registered=self.registered)

    @property
    def study(self) -> Study:
        """Every series by name."""
        return Study(series={name: self.of(name).series for name in self.names}, main=self.main)

    @property
    def trace(self) -> Trace:
        return Trace.load(self.folder / "trace.safetensors")

    def move_points(self, points: ArrayLike, frames: Sequence[int] | None = None) -> Array:
        """(F, N, 3): (N, 3) RAS points of the reference frame in the given frames, or in all."""
        frames = range(self.frame_count) if frames is None else frames
        for frame in frames:
            if not 0 <= frame < self.frame_count:
                raise InputError(f"frame {frame} is out of range: the frames are 0 to {self.frame_count - 1}")
        return move_points(self.transform, points, frames)

    def figures(self) -> dict[str, Figure]:
        """The report's pictures by name, as matplotlib figures. The analyses run again in memory to draw them."""
        return dict(registry().load("python", "figures_of")(self))

    def save_figures(
        self, folder: str | Path | None = None, formats: Sequence[str] = ("svg", "pdf", "png")
    ) -> list[Path]:
        """Write the report's pictures in each format, and its films as GIF, by default into its `figures` folder."""
        save = registry().load("python", "save_figures")
        return list(save(self, self.folder / "figures" if folder is None else folder, formats))

    def analysis_spec(self, overrides: Mapping[str, Any] | None = None) -> Spec:
        """The stored labeller and analyses, which load without the plugins that registered."""
        for key in overridden_keys(overrides):
            if (top := key.split(".")[0]) not in ANALYSIS_KEYS and top in attrs.fields_dict(Spec):
                raise InputError(
                    f"{key} cannot change without registering again; analyze takes {', '.join(ANALYSIS_KEYS)}"
                )
        for name, package in self.summary["components"].items():
            kind, _, use = name.partition(":")
            if kind in ("labeller", "analysis"):
                require_plugin(kind, use, package, self.folder)
        stored = read_toml(self.folder / "spec.toml")
        return load_spec({key: stored[key] for key in ANALYSIS_KEYS if key in stored}, overrides)

    def findings(self) -> list[Findings]:
        """What the stored analyses find now. They run again in memory, and nothing is written."""
        registrations = {name: self.of(name).registration for name in self.names}
        with running(seed=self.summary["seed"], device="cpu") as context:
            return list(analyse(self.analysis_spec(), self.study, registrations, context).values())


def _read_columns(path: Path) -> dict[str, list[Any]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            return {name: _typed(cells) for name, *cells in zip(*filter(None, csv.reader(file)), strict=True)}
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path} is missing or damaged; `regcore analyze` writes it again") from error


def _typed(cells: list[str]) -> list[Any]:
    if cells and set(cells) <= {"True", "False"}:
        return [cell == "True" for cell in cells]
    with suppress(ValueError):
        return [int(cell) for cell in cells]
    with suppress(ValueError):
        return [float(cell) if cell else math.nan for cell in cells]
    return list(map(typed_cell, cells))
