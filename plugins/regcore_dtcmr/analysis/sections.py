"""The report's sections: a viewer for each cardiac phase, and what became of the frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regcore import Findings, Section, Table
from regcore_dtcmr.analysis.images import stacked_lines
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.wall_sections import cell, wall_panels
from regcore_standard.viewer import Chart, Curve, View, Viewer

_CAPTION = (
    "Each frame is shown at its own brightness, with its b-value in s/mm². Rejected frames are marked in red. "
    "One slice has a mesh, which is square on the reference frame and fits the frames as acquired."
)


def with_viewer(found: Findings, views: Sequence[View]) -> Findings:
    """One phase's findings, whose tables it is drawn from."""
    frames = found.tables["frames"]
    slices = {f"slice {number}": frames["slice"] == number for number in np.unique(frames["slice"]).tolist()}
    charts = [
        Chart(
            title,
            [Curve(name, frames["frame"][own], frames[column][own]) for name, own in slices.items()],
            "frame",
            y_label,
            timed=True,
        )
        for title, column, y_label in (
            ("Motion in each frame", "motion_mm", "mean displacement, mm"),
            ("Signal loss in each frame", "signal_loss_percent", "loss in the worst patch, %"),
        )
        if np.isfinite(frames[column]).any()
    ]
    panels = wall_panels(found) if "segments" in found.tables else {}
    return attrs.evolve(found, sections=[Section("Diffusion", [Viewer(views, {**panels, "Frames": charts}, _CAPTION)])])


def lines_section(part: RegisteredSlice, where: str) -> Section:
    about = (
        f"One line through {'what moves most' if part.wall is None else 'the ventricle'} from every frame, first "
        "frame on top: as acquired (left) and registered (right). Registered edges run straight down."
    )
    return Section("Stacked lines", [about, *stacked_lines(part, where)])


def rejection_section(table: Mapping[str, Any], name: str, study: bool) -> Section:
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
    return Section("Rejected frames", [decisions if listed.any() else "No frame was rejected.", override])
