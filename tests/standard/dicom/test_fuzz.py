"""Damaged files end in a result or an InputError. REGCORE_FUZZ sets how many of each kind are tried."""

import copy
import os
import random
import struct
import warnings
from contextlib import suppress

import numpy as np
import pytest
from pydicom import config, uid
from pydicom.dataelem import RawDataElement

from regcore import InputError
from regcore_heart.labels.dicom_seg import DicomSegReader
from regcore_standard.dicom.inspection import inspect
from regcore_standard.dicom.reader import DicomReader
from tests.heart.labels.test_dicom_seg import CAVITY, WALL, segmentation
from tests.standard.dicom.scanner import SHORT_AXIS, cine, dataset, diffusion, enhanced, image, write
from tests.standard.dicom.test_diffusion import b_matrices, ge, timed, with_public_b_matrices

TRIES = int(os.environ.get("REGCORE_FUZZ", "20"))
TEXTS = [b"", b"0 ", b"-1", b"1e-300", b"1e14", b"1e400 ", b"nan ", b"1\\2\\3 ", b"\\\\", b"2147483647", b"\xff\x1b(B"]
TEXTS += [b"bspoil" + b" " * 9000, b"bspoil=-3 RR=000", b"bspoil=" + b"9" * 999, b"b=1(" + b"9" * 400 + b",0,0) "]
BINARY = [struct.pack("<d", value) * count for value in (0, -1, 1e-300, 1e14, np.inf) for count in (1, 3, 6)]
BINARY += [b"\xff\xff", b"\0\0", b"\1\0", b"\xff\xff\xff\x7f"]


def csa(**tags):
    content = b"SV10\4\3\2\1" + struct.pack("<2I", len(tags), 77)
    for name, values in tags.items():
        content += struct.pack("<64si4s3i", name.encode(), len(values), b"FD", 4, len(values), 77)
        content += b"".join(struct.pack("<4i", 12, 12, 77, 12) + b"%11.6f\0" % value for value in values)
    return content


def mosaic():
    one = diffusion(ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "MOSAIC"], SpacingBetweenSlices=8)[1]
    del one[0x0019100E]
    tags = csa(
        NumberOfImagesInMosaic=[3], SliceNormalVector=np.cross(*SHORT_AXIS), DiffusionGradientDirection=[1, 0, 0]
    )
    one.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", tags)
    return [one]


def united_imaging():
    one = image(Manufacturer="UIH")
    tiles = [dataset(ImagePositionPatient=image(8 * n).ImagePositionPatient) for n in range(2)]
    one.private_block(0x0065, "Image Private Header", create=True).add_new(0x51, "SQ", tiles)
    return [one]


def compressed():
    one = image()
    one.compress(uid.RLELossless)
    return [one]


CANON = {"Manufacturer": "CANON", "InPlanePhaseEncodingDirection": "COL", "ImageComments": "b=500(0.48,0.6,0.64)"}
SCANS = {
    "cine": lambda: cine((0, 8), frames=3, CardiacNumberOfImages=3, RescaleSlope=1, EchoTime=1.2),
    "enhanced": lambda: [enhanced(cine((0, 8), series=1, frames=3))],
    "steam": lambda: timed([1600] * 6, [800] * 7, ImageComments="bspoil = 30")[:3],
    "b-matrix": lambda: with_public_b_matrices(b_matrices()),
    "ge": lambda: ge(InPlanePhaseEncodingDirection="COL"),
    "canon": lambda: [image(DiffusionBValue=500, **CANON)],
    "mosaic": mosaic,
    "united imaging": united_imaging,
    "compressed": compressed,
    "segmentation": lambda: [segmentation([(1, 0, WALL), (2, 0, CAVITY), (1, 8, WALL)])],
}


def datasets_within(one):
    yield one
    for element in one:
        for item in element.value if element.VR == "SQ" else ():
            yield from datasets_within(item)


def damage(one, path, chance):
    """Give elements absurd values, or else change the file's bytes."""
    content = bytearray(path.read_bytes())
    if chance.random() < 0.5:
        for _ in range(chance.randint(1, 6)):
            content[chance.randrange(132, len(content))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(content[: chance.choice([None, None, chance.randrange(len(content))])])
        return
    one = copy.deepcopy(one)
    elements = [(item, element) for item in datasets_within(one) for element in item if element.VR != "SQ"]
    for item, element in chance.sample(elements, 3):
        value = chance.choice(BINARY if element.VR in {"FD", "US", "UL", "OB", "OW"} else TEXTS)
        item._dict[element.tag] = RawDataElement(element.tag, element.VR, len(value), value, 0, False, True)
        item.set_original_encoding(False, True, item._character_set)  # So that the bytes are written as they are.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation(), suppress(Exception):
        one.save_as(path, enforce_file_format=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SCANS)
def test_damage_ends_in_a_result_or_a_refusal(tmp_path, kind):
    write(tmp_path / "series", cine((0, 8), frames=2))
    series, folder, images = DicomReader().read(tmp_path / "series"), tmp_path / "fuzzed", SCANS[kind]()
    paths = write(folder, images)

    def read():
        if kind == "segmentation":
            return DicomSegReader().read(paths[0], series).values
        str(inspect(folder))
        found = DicomReader().read(folder)
        return np.concatenate([values.ravel() for values in (found.stack(), *found.facts.values())])

    assert read().any()
    for seed in range(TRIES):
        chance = random.Random(f"{kind} {seed}")
        one, path = chance.choice(list(zip(images, paths, strict=True)))
        intact = path.read_bytes()
        damage(one, path, chance)
        with suppress(InputError):
            assert np.isfinite(read()).all(), seed
        path.write_bytes(intact)
