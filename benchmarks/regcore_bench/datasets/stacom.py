"""The STACOM 2011 motion challenge in its publisher's layout."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from regcore import Array, Grid, InputError, Series, component, option, read_image, write_nifti
from regcore_bench.datasets.folders import made_once, require_data, write_frame_numbers
from regcore_bench.fingerprints import digest
from regcore_bench.protocols import Case
from regcore_heart.labels.mesh import MeshReader
from regcore_standard.formats.legacy_vtk import parse_legacy_vtk
from regcore_standard.formats.points import Points, write_points
from regcore_standard.formats.space import LPS

# The landmarks were tracked on tagged images, which have other frames than the cine. These are each
# volunteer's end-systole in the cine and in the tagging, as the WarpPINN study pairs them.
_END_SYSTOLE = {
    "v1": (10, 10), "v2": (11, 10), "v4": (11, 10), "v5": (11, 10), "v6": (11, 10),
    "v7": (9, 11), "v8": (9, 10), "v9": (10, 10), "v10": (10, 10), "v11": (9, 11),
    "v12": (11, 10), "v13": (9, 10), "v14": (10, 11), "v15": (11, 8), "v16": (11, 9),
}  # fmt: skip


@component
class Stacom:
    """Each volunteer's short-axis cine, mesh and two observers' landmarks (Tobon-Gomez et al. 2013).

    It needs `vN/cSAX` (DICOM), `SSFP/vN/MESH/INRIA_COORDINATES/vN.vtk` and
    `SSFP/vN/LMKS/INRIA_COORDINATES/obs1_groundTruthNN.vtk`, with the same for `obs2`. The landmarks were tracked on
    tagged images, whose end-systole is paired with the cine's as in the WarpPINN authors' code. The layout comes from
    public code and not from the download, and the coordinates were checked on volunteer 1 alone, so look at each
    volunteer's contours.
    """

    folder: str = option(default=".", help="Within --data. It holds vN/cSAX and GT/SSFP/vN, at any depth.")

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        root = require_data(data) / self.folder
        stacks, truths = ({path.parent.name: path for path in root.rglob(end)} for end in ("v*/cSAX", "SSFP/v*/LMKS"))
        cases = []
        for name in filter(stacks.__contains__, _END_SYSTOLE):
            if name not in truths:
                raise InputError(f"{root} has {name}/cSAX but no GT/SSFP/{name}/LMKS; unpack the ground truth there")
            sources = (stacks[name], truths[name].parent)
            cases.append(made_once(workspace / digest(sources) / name, partial(_convert, name, *sources)))
        return cases


def _convert(name: str, dicom: Path, truth: Path, folder: Path) -> None:
    """The files in INRIA_COORDINATES hold (-i, -j, k) times the voxel size, for the stack's voxel (i, j, k)."""
    series, (cine_frame, tag_frame) = read_image(dicom), _END_SYSTOLE[name]
    grid = series.grid
    upright = Grid(grid.shape, np.diag([*grid.spacing, 1]))
    labels = MeshReader().read(
        truth / "MESH" / "INRIA_COORDINATES" / f"{name}.vtk", Series.on_grid(series.frames[:1], upright)
    )
    write_nifti(folder / "cine.nii.gz", np.stack(series.frames, axis=-1), grid, series.times_s)
    write_nifti(folder / "labels.nii.gz", labels.values, grid)
    if labels.segments is not None:
        write_nifti(folder / "aha17.nii.gz", labels.segments, grid)
    write_frame_numbers(folder, 0, cine_frame)
    tracks = [_track(truth / "LMKS" / "INRIA_COORDINATES", observer, tag_frame) for observer in (1, 2)]
    names = tuple(f"obs{n}-{index + 1:02}" for n, track in enumerate(tracks, 1) for index in range(track.shape[1]))
    start, *later = grid.to_world(upright.to_index(np.concatenate(tracks, axis=1) * LPS))
    write_points(folder / "landmarks.csv", Points(names, start))
    frames = np.repeat([cine_frame, len(series) - 1], len(names))
    write_points(folder / "truth" / "landmarks.csv", Points(names * 2, np.concatenate(later), frames))


def _track(folder: Path, observer: int, end_systole: int) -> Array:
    """(3, N, 3): one observer's landmarks in the first frame, at end-systole and in the last."""
    stem = f"obs{observer}_groundTruth"
    try:
        files = {int(path.stem.removeprefix(stem)): path for path in folder.glob(f"{stem}*.vtk")}
        return np.array([parse_legacy_vtk(files[frame].read_bytes()).points for frame in (0, end_systole, max(files))])
    except (ValueError, LookupError) as error:
        raise InputError(f"{folder}: some of the files {stem}NN.vtk are missing or damaged") from error
