"""Hashes of images' voxels. They survive another file name, format, compression, header or order of the axes."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import nibabel
import numpy as np

from regcore import Arranger, Array, Result, Spec, Study, read_study

_FRAMES = 2  # one alone may be an atlas that all subjects share
_SLICES_KEPT = 4
_FEWEST_VALUES = 8  # a slice with fewer is blank or a mask, and may be anyone's


@attrs.frozen
class _Watched:
    """An arranger that notes the slices as they come. It may change them, and not alike in every release."""

    arranger: Arranger
    seen: set[str]

    def arrange(self, study: Study) -> Study:
        self.seen.update(all_slices(study))
        return self.arranger.arrange(study)


def slices_in(spec: Spec, inputs: Sequence[Path]) -> set[str]:
    """`all_slices` of a run's inputs."""
    seen = set[str]()
    study = read_study(attrs.evolve(spec, arranger=spec.arranger and _Watched(spec.arranger, seen)), inputs)
    return seen | all_slices(study)


def all_slices(study: Study) -> set[str]:
    return {
        mark
        for series in study.values()
        for frame, grid in zip(series.frames, series.grids, strict=True)
        for mark in _marks(frame, grid.slice_axis)
    }


def first_slices(folder: Path) -> list[list[str]]:
    """For each of a result's first frames, a few of `all_slices`. Only the start of the file is read."""
    try:
        grids = Result(folder).grids[:_FRAMES]
        if (folder / "input/frames.nii.gz").exists():
            voxels = np.asarray(
                nibabel.Nifti1Image.from_filename(folder / "input/frames.nii.gz").dataobj[..., :_FRAMES]
            )
            frames = list(np.moveaxis(voxels, -1, 0))
        else:
            paths = [folder / f"input/frame-{index:04}.nii.gz" for index in range(len(grids))]
            frames = [np.asarray(nibabel.Nifti1Image.from_filename(path).dataobj) for path in paths]
        found = [sorted(set(_marks(frame, grid.slice_axis))) for frame, grid in zip(frames, grids, strict=True)]
    except Exception:  # a result that is absent, or damaged in any of nibabel's ways, says nothing of whose it is
        return []
    return [marks[:_SLICES_KEPT] for marks in found if marks]


def _marks(frame: Array, slice_axis: int) -> Iterator[str]:
    for plane in np.moveaxis(frame, slice_axis, 0):
        values = np.sort(plane.astype("<f4"), axis=None) + 0  # so that −0 is 0
        if np.count_nonzero(np.diff(values)) >= _FEWEST_VALUES:
            yield hashlib.sha256(values.tobytes()).hexdigest()[:16]
