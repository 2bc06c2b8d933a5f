"""The report's pictures of single slices, and its sections on their frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Picture, Section, Study, Table, line_chart
from regcore_dtcmr.analysis.drawing import SIDE_PX, SliceDrawing
from regcore_dtcmr.analysis.measuring import MeasuredSlice
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.wall import labelled_slices
from regcore_dtcmr.study.places import Place
from regcore_standard.plotting import ColourScale, film, side_by_side, tile, with_colour_bars

_FILM_FRAMES = 100
_REJECTED_SHOWN = 12
_SLICES_SHOWN = 6  # of each phase
_FIELDS_SHOWN = 4
_TISSUE_LEVEL = 35  # of 255: without labels, darker voxels would fill the maps with noise
_MAPS = {
    "md": (1e3, ColourScale(0, 2, "Mean diffusivity, 10⁻³ mm²/s", "viridis")),
    "fa": (1, ColourScale(0, 1, "Fractional anisotropy", "viridis")),
    "helix": (1, ColourScale(-90, 90, "Helix angle, degrees")),
    "transverse": (1, ColourScale(-90, 90, "Transverse angle, degrees")),
    "e2a": (1, ColourScale(0, 90, "|E2A|, degrees", "viridis")),
    "mode": (1, ColourScale(-1, 1, "Tensor mode")),
    "negative_eigenvalues": (1, ColourScale(0, 2, "Negative eigenvalues", "viridis")),
}


class SlicePictures:
    """Drawn as each slice is measured, so that its frames and fields need not be kept."""

    def __init__(self, study: Study, places: Mapping[str, Place]) -> None:
        self.maps: dict[str, list[Picture]] = {place.phase: [] for place in places.values()}
        self.rejected: list[Picture] = []
        self.motion: list[Section] = []
        self.thumbnail: Picture | None = None
        self._places, self._mapped = places, set[tuple[str, int]]()
        every = [(name, number) for name, place in places.items() for number in place.slices]
        walled = [(name, places[name].slices[index]) for name in places for index in labelled_slices(study[name])]
        for phase in self.maps:
            own = [key for key in walled if places[key[0]].phase == phase]
            own = own or [key for key in every if places[key[0]].phase == phase]
            self._mapped.update(own[:: -(-len(own) // _SLICES_SHOWN)])
        main = [key for key in walled if key[0] == study.main] or [key for key in every if key[0] == study.main]
        self._middle, self._several = main[len(main) // 2], len(every) > 1

    def add(self, name: str, part: RegisteredSlice, measured: MeasuredSlice) -> None:
        phase = self._places[name].phase
        where = f"Slice {part.index}{f', {phase}' * (len(self.maps) > 1)}: " * self._several
        self.rejected += rejected_pictures(part, ~measured.frames["kept"], where)
        if (name, part.index) in self._mapped:
            self.maps[phase] += map_pictures(part, measured.maps, where)
        if (name, part.index) == self._middle:
            self.motion = motion_sections(part, measured.frames["motion_mm"], where)
            self.thumbnail = thumbnail(part, measured.maps)


def motion_sections(part: RegisteredSlice, motion_mm: Array, where: str) -> list[Section]:
    """Frames, stacked lines and fields of one slice. `where` names the slice in captions, or is empty."""
    view = SliceDrawing(part)
    both = (part.before, part.after)
    levels = [view.levels(frames) for frames in both]
    shown = range(0, len(part.after), -(-len(part.after) // _FILM_FRAMES))
    tiles = {f: side_by_side([view.outlined(frames[f]) for frames in levels]) for f in shown}
    means = side_by_side([view.outlined(view.levels(frames.mean(axis=0))) for frames in both])
    furthest = np.argsort(-motion_mm)[:_FIELDS_SHOWN]
    return [
        Section(
            "Frames",
            [
                film(tiles, f"{where}As acquired (left) and registered (right), each at its own brightness"),
                Picture.from_array(means, f"{where}Their means"),
            ],
        ),
        Section(
            "Stacked lines",
            [
                f"One line through {'what moves most' if part.wall is None else 'the ventricle'} from every frame, "
                "first frame on top: as acquired (left) and registered (right). Registered edges run straight down.",
                *_stacked_lines(view, levels, where),
            ],
        ),
        Section(
            "Fields",
            [
                "The frames that moved most, under a mesh that is square on the reference frame.",
                *(Picture.from_array(view.meshed(f), f"{where}Frame {f}") for f in furthest),
                line_chart(
                    {"motion": (np.arange(len(motion_mm)), motion_mm)},
                    "frame",
                    "mm",
                    f"{where}Mean displacement of the {'image' if part.wall is None else 'wall'}",
                ),
            ],
        ),
    ]


def _stacked_lines(view: SliceDrawing, levels: Sequence[Array], where: str) -> list[Picture]:
    part, weights = view.part, view.part.wall
    if weights is None:
        weights = (part.shifts_mm.var(axis=0).sum(axis=-1) * np.abs(part.after).mean(axis=0, dtype=float)) ** 2 + 1e-60
    column, row = np.average(np.indices(weights.shape).reshape(2, -1), 1, weights.ravel()).round().astype(int)
    size = SIDE_PX, max(1, SIDE_PX // len(part.after)) * len(part.after)
    return [
        Picture.from_array(
            side_by_side([tile(frames[:, *line], size, smooth=False) for frames in levels]), where + name
        )
        for name, line in {"Horizontal line": (view.box[0], row), "Vertical line": (column, view.box[1])}.items()
    ]


def map_pictures(part: RegisteredSlice, maps: Mapping[str, Array], where: str) -> list[Picture]:
    """Of those (X, Y) maps that there are, within the wall if it is labelled."""
    view, mean = SliceDrawing(part), maps["mean"]
    panels = [_panel(view, maps, name) for name in _MAPS if name in maps]
    plain = {"The mean image": view.outlined(view.levels(mean))}
    if "helix" in maps:
        scale = ColourScale(-90, 90, "First eigenvectors, by helix angle")
        panels.append((view.needles(maps["first_eigenvector"] @ part.axes[:2].T, maps["helix"], mean, scale), scale))
        if name := next((name for name in ("segments", "sectors") if maps[name].any()), None):
            plain[name.capitalize()] = view.numbered(maps[name], mean)
    figures = [with_colour_bars(panels, where + "Maps of the tensor")] if panels else []
    return figures + [Picture.from_array(pixels, where + caption) for caption, pixels in plain.items()]


def thumbnail(part: RegisteredSlice, maps: Mapping[str, Array]) -> Picture:
    view, mean = SliceDrawing(part), maps["mean"]
    tiles = [view.outlined(view.levels(mean))]
    tiles += [_panel(view, maps, name)[0] for name in ("md", "helix", "e2a") if name in maps]
    halves = [tile(pixels, (view.size[0] // 2 + 1, view.size[1] // 2 + 1)) for pixels in tiles]
    return Picture.from_array(side_by_side(halves), "The mean image, mean diffusivity, helix angle and E2A")


def _panel(view: SliceDrawing, maps: Mapping[str, Array], name: str) -> tuple[Array, ColourScale]:
    unit, scale = _MAPS[name]
    inside = view.levels(maps["mean"]) > _TISSUE_LEVEL if view.part.wall is None else view.part.wall
    return view.coloured(np.where(inside, unit * maps[name], np.nan), maps["mean"], scale), scale


def rejected_pictures(part: RegisteredSlice, rejected: Array, where: str) -> list[Picture]:
    view = SliceDrawing(part)
    return [
        Picture.from_array(view.outlined(view.levels(part.after[frame])), f"{where}Frame {frame}")
        for frame in np.flatnonzero(rejected)[:_REJECTED_SHOWN]
    ]


def rejection_section(table: Mapping[str, Any], pictures: Sequence[Picture], name: str, study: bool) -> Section:
    """From the table of frames. `name` is the analysis's table in the spec; a `study` has several series."""
    frames = {column: np.asarray(values) for column, values in table.items()}
    listed, phased = frames["decision"] != "kept", len(set(frames["phase"])) > 1
    numbers = {"slice": "slice", "frame": "frame", "bvalue_s_mm2": "b (s/mm²)", "signal_loss_percent": "loss (%)"}
    columns = {"phase": frames["phase"][listed].tolist()} if phased else {}
    columns |= {title: [cell(value, ".0f") for value in frames[column][listed]] for column, title in numbers.items()}
    decisions = Table(columns | {"decision": frames["decision"][listed].tolist()})
    where = ("_in_slice." + f"{frames['phase'][0]}-" * phased + "0") * study
    override = (
        f"To decide otherwise: regcore analyze DIR --set 'analyses.{name}.keep{where}=[4, 9]' "
        f"--set 'analyses.{name}.reject{where}=[12]', with your own frame numbers, counted from 0."
    )
    return Section("Rejected frames", [decisions if listed.any() else "No frame was rejected.", *pictures, override])


def cell(value: float, style: str) -> str:
    return format(value, f"z{style}") if np.isfinite(value) else "–"
