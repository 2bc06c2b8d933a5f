"""Names of image files, and of the files that go with them."""

import re
from pathlib import Path

NIFTI_ENDINGS = (".nii", ".nii.gz")
PAIR_ENDINGS = (".hdr", ".hdr.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")
METAIMAGE_ENDINGS = (".mha", ".mhd")


def ends_with(path: Path, endings: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(endings)


def beside(image: Path, ending: str) -> Path:
    """`dwi.bval` for `dwi.nii.gz` and `.bval`."""
    return image.with_name(
        re.sub(r"\.((nii|hdr|img)(\.gz)?|nrrd|nhdr|mh[ad])$", "", image.name, flags=re.IGNORECASE) + ending
    )
