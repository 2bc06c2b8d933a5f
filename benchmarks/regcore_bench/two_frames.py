"""A case cut down to two frames. A method that registers pairs finds the same motion there, in far less time."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import write_nifti
from regcore_bench.protocols import Case
from regcore_standard.formats.points import Points, read_points, write_points

_OF_EACH_FRAME = ("displacement_ras_mm", "circumferential_percent", "radial_percent")


def with_two_frames(case: Case, folder: Path) -> Case:
    """Its reference and its scored frame, with the truth that still applies. The new files go into the folder."""
    series, kept = case.series, [case.reference, case.scored_frame]
    if len(series) == 2:
        return case
    write_nifti(path := folder / "two-frames.nii.gz", np.stack([series.frames[f] for f in kept], axis=-1), series.grid)
    truth = {kind: file for kind, file in case.truth.items() if kind in ("labels", "landmarks")}
    if "moved_landmarks" in case.truth:
        moved = read_points(case.truth["moved_landmarks"])
        own = np.asarray(moved.frames) == case.scored_frame
        truth["moved_landmarks"] = folder / "two-frames.csv"
        labels = tuple(np.array(moved.labels)[own].tolist())
        write_points(truth["moved_landmarks"], Points(labels, moved.positions[own], np.ones(len(labels), int)))
    if "circumferential_percent" in (arrays := case.true_arrays):
        cut: dict[str, Any] = {name: arrays[name][kept] for name in _OF_EACH_FRAME}
        truth["motion"] = folder / "two-frames.npz"
        np.savez(truth["motion"], voxels=arrays["voxels"], **cut)
    return attrs.evolve(case, inputs=(path,), sidecars=(), reference=0, end_systole=1, truth=truth)
