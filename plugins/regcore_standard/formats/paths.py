"""Names of image files, and of the files that go with them."""

import re
from pathlib import Path

NIFTI_ENDINGS = (".nii", ".nii.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")


def ends_with(path: Path, endings: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(endings)


def beside(image: Path, ending: str) -> Path:
    """`dwi.bval` for `dwi.nii.gz` and `.bval`."""
    return image.with_name(re.sub(r"\.(nii(\.gz)?|nrrd|nhdr)$", "", image.name, flags=re.IGNORECASE) + ending)
