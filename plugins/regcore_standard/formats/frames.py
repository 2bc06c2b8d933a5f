"""A folder with one image file for each frame."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from regcore import InputError, Series, check_size, component, joined, read_image
from regcore_standard.formats.paths import METAIMAGE_ENDINGS, NIFTI_ENDINGS, NRRD_ENDINGS, PAIR_ENDINGS, ends_with

_NUMBER = re.compile(r"[0-9]+")
_GAP = 1.5
_REMEDY = "Give the frames' files as arguments, in order, in place of the folder."


@component
class FrameFolder:
    """Image files whose names differ in one number, which orders them: frame2 comes before frame10."""

    def accepts(self, path: Path) -> bool:
        return path.is_dir() and bool(_images(path))

    def read(self, path: Path) -> Series:
        files = _in_order(_images(path), path)
        parts: list[Series] = []
        for file in files:
            parts.append(read_image(file))
            if len(parts[-1]) > 1:
                raise InputError(f"{file} is a series of {len(parts[-1])} frames; give that file, not its folder")
            check_size(str(path), parts[-1].grid.shape, len(files))
        if len({"bvalue" in part.facts for part in parts}) > 1:
            bare = next(file for file, part in zip(files, parts, strict=True) if "bvalue" not in part.facts)
            raise InputError(f"{bare} has no gradient table and other frames do; add its .bval and .bvec")
        return joined(parts).with_notes(
            f"The folder's {len(files)} files are the frames, in the order of the number in their names."
        )


def _images(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(
        path for path in visible if ends_with(path, NIFTI_ENDINGS + PAIR_ENDINGS + NRRD_ENDINGS + METAIMAGE_ENDINGS)
    )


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
