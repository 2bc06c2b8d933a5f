"""A folder with one image file for each frame."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from regcore import InputError, Series, Study, check_size, component, joined, read_image
from regcore_standard.formats.assembly import are_phases, assemble_study
from regcore_standard.formats.paths import METAIMAGE_ENDINGS, NIFTI_ENDINGS, NRRD_ENDINGS, PAIR_ENDINGS, ends_with
from regcore_standard.formats.stacking import parallel_slices

_NUMBER = re.compile(r"[0-9]+")
_GAP = 1.5
_REMEDY = "Give the frames' files as arguments, in order, in place of the folder."


@component
class FrameFolder:
    """Image files whose names differ in one number, which orders them: frame2 comes before frame10.

    Or what dcm2niix makes of a cine: a file for each slice, or for each trigger time.
    """

    def accepts(self, path: Path) -> bool:
        return path.is_dir() and bool(_images(path))

    def read(self, path: Path) -> Series:
        study = self.read_study([path])
        if len(study) > 1:
            raise InputError(f"{path} holds {len(study)} scans; give the files of one as arguments")
        return study.main_series

    def read_study(self, paths: Sequence[Path]) -> Study:
        (folder,), parts, voxels = paths, dict[Path, Series](), 0
        files = _images(folder)
        check_size(str(folder), [1], len(files))
        for file in files:
            parts[file] = read_image(file)
            voxels += sum(frame.size for frame in parts[file].frames)
            check_size(str(folder), [voxels], 1)
        if are_phases(list(parts.values())) or parallel_slices({file.name: parts[file] for file in files}):
            study = assemble_study(list(parts.values()))
            note = f"The folder's {len(files)} files count as given in the order of their names."
            return study.with_series({study.main: study.main_series.with_notes(note)})
        for file in (files := _in_order(files, folder)):
            if len(parts[file]) > 1:
                raise InputError(f"{file} is a series of {len(parts[file])} frames; give that file, not its folder")
        if len({"bvalue" in part.facts for part in parts.values()}) > 1:
            bare = next(file for file in files if "bvalue" not in parts[file].facts)
            raise InputError(f"{bare} has no gradient table and other frames do; add its .bval and .bvec")
        note = f"The folder's {len(files)} files are the frames, in the order of the number in their names."
        return Study.of(joined([parts[file] for file in files]).with_notes(note))


def _images(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    endings = NIFTI_ENDINGS + PAIR_ENDINGS + NRRD_ENDINGS + METAIMAGE_ENDINGS
    images = sorted(path for path in visible if ends_with(path, endings))
    return sorted(images, key=lambda path: _NUMBER.sub(lambda digits: digits[0].zfill(20), path.name))


def _in_order(files: list[Path], folder: Path) -> list[Path]:
    kinds = defaultdict(list)
    for file in files:
        kinds[_NUMBER.sub("#", file.name.lower())].append(file)
    if len(kinds) > 1:
        first, second, *_ = (alike[0].name for alike in kinds.values())
        raise InputError(f"{folder} holds images of more than one kind, such as {first} and {second}. {_REMEDY}")
    if len(files) == 1:
        return files
    columns = zip(*(map(int, _NUMBER.findall(file.name)) for file in files), strict=True)
    varying = [numbers for numbers in columns if len(set(numbers)) > 1]
    if len(varying) != 1 or len(set(varying[0])) != len(files):
        raise InputError(
            f"the names in {folder} do not differ in just one number, so their order is unknown. {_REMEDY}"
        )
    by_number = dict(sorted(zip(varying[0], files, strict=True)))
    usual = median_low(high - low for low, high in pairwise(by_number))  # the numbers may be times
    for low, high in pairwise(by_number):
        if high - low > _GAP * usual:
            raise InputError(
                f"{folder} has no frame between {by_number[low].name} and {by_number[high].name}; add it. "
                f"If the gap is meant: {_REMEDY.lower()}"
            )
    return list(by_number.values())
