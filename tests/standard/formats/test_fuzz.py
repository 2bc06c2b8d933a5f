"""Damaged files end in a result or an `InputError`. REGCORE_FUZZ_ROUNDS lengthens the run."""

import gzip
import json
import os
import random
import re
import signal
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest

from regcore import Grid, InputError, Series, read_series, write_nifti
from regcore_standard.formats import read_points
from tests.standard.formats.test_points import SAME_POINTS

ROUNDS = int(os.environ.get("REGCORE_FUZZ_ROUNDS", 40))
CPU_SECONDS, MEMORY_BYTES = 10, 200_000_000
GRID = Grid((6, 6, 5), np.diag([-2.0, -2, 2, 1]))
VOXELS = np.random.default_rng(0).integers(0, 3, (*GRID.shape, 4)).astype("i2")
SERIES = Series.on_grid(np.moveaxis(VOXELS, -1, 0), GRID)
WORDS = [b"", b"0", b"-1", b"2", b"1e999", b"1e200", b"1e-200", b"nan", b"2147483647", b"9" * 30, b"1,000", b"none"]
WORDS += [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff\xfe",
    b"#",
    b"(",
    b"[",
    b"{}",
    b"null",
    b"\nline skip: 99999999999\n",
]
FIELDS = [np.array(value, kind).tobytes() for kind in ("<i2", ">i4") for value in (0, -1, 1, 7, 32767)]
FIELDS += [np.array(value, "<f4").tobytes() for value in (np.nan, np.inf, -1, 1e38, 1e-38)]
MESH = """# vtk DataFile Version 4.2
a tetrahedron
ASCII
DATASET {}
POINTS 4 float
0 0 0 9 0 0 0 9 0 0 0 7
{}
POINT_DATA 4
SCALARS AHA int 1
LOOKUP_TABLE default
1 2 3 4
FIELD FieldData 2
a 1 4 float
1 2 3 4
b 1 1 string
text
"""
TEXTS = {
    **{name: SAME_POINTS[name] for name in ("slicer.csv", "german.csv", "unit-column.csv", "lps.fcsv", "ras.mrk.json")},
    "frames.csv": "label,frame,r (cm),a (cm),s (cm)\nA,0,1,2,3\nB,1,4,5,6\n",
    "a.bval": "0 150.5 600 1000\n",
    "a.bvec": "0 1 0 0.6\n0 0 0.8 0\n0 0 -0.6 0.8\n",
    "a.csv": "b_value,frame_dim_idx\n20,0\n100,1\n500.5,2\n900,3\n",
    "a.json": json.dumps({"VolumeTiming": [0, 1, 2, 3], "RegcoreNotes": ["a"], "RegcoreFacts": {"b": [1, 2, 3, 4]}}),
    "solid.vtk": MESH.format("UNSTRUCTURED_GRID", "CELLS 1 5\n4 0 1 2 3\nCELL_TYPES 1\n10"),
    "faces.vtk": MESH.format("POLYDATA", "POLYGONS 4 16\n3 0 1 2\n3 0 1 3\n3 0 2 3\n3 1 2 3"),
}
IMAGES = ("a.nii", "b.nii.gz", "c.hdr", "d.nrrd", "e.seg.nrrd")


def write_samples(folder):
    for name, text in TEXTS.items():
        (folder / name).write_bytes(text.encode())
    for name in IMAGES[:2]:
        write_nifti(folder / name, VOXELS, GRID, np.arange(4) / 5)
    nibabel.save(nibabel.Spm2AnalyzeImage(VOXELS, GRID.affine), folder / "c.hdr")
    header = {"space": "LPS", "space directions": np.vstack([2 * np.eye(3), np.full(3, np.nan)])}
    header |= {"space origin": np.zeros(3), "kinds": ["domain"] * 3 + ["list"], "space units": ["mm"] * 3}
    diffusion = {f"DWMRI_gradient_{frame:04}": "0 0.6 0.8" for frame in range(4)} | {"DWMRI_b-value": "600"}
    diffusion |= {"measurement frame": np.eye(3), "units": ["", "", "", "s"], "axis 3 index values": "0 1 2 3"}
    segments = {f"Segment{n}_{key}": n + 1 for n in range(2) for key in ("Name", "Layer", "LabelValue")}
    for name, keys in zip(IMAGES[3:], (diffusion, segments), strict=True):
        nrrd.write(str(folder / name), VOXELS, header | keys)
        (folder / name).write_bytes(re.sub(rb"(?m)^# .*\n", b"", (folder / name).read_bytes(), count=5))  # the date


def read(path):
    if path.name.endswith((".vtk", ".seg.nrrd")):
        return read_series({}, SERIES, labels=path).labels.values
    if path.name in SAME_POINTS or path.name == "frames.csv":
        return read_points(path).positions
    series = read_series({}, path.with_name("a.nii") if path.stem == "a" else path)
    numbers = [series.stack(), series.grid.affine, *series.facts.values(), series.times_s]
    return np.concatenate([np.ravel(part) for part in numbers if part is not None])


def damaged(content, is_binary, chance):
    for _ in range(chance.randint(1, 3)):
        if is_binary:
            field, start = chance.choice(FIELDS), 2 * chance.choice([chance.randrange(20, 62), chance.randrange(176)])
            content = content[:start] + field + content[start + len(field) :]
        elif words := list(re.finditer(rb"[\w.-]+|\W", content.partition(b"\x1f\x8b")[0])):
            start, end = chance.choice(words).span()
            content = content[:start] + chance.choice([*WORDS, chance.choice(words)[0]]) + content[end:]
    return content[: chance.randrange(len(content) + 1)] if chance.random() < 0.1 else content


@pytest.fixture
def capped():
    """A function that starts the caps on time and memory afresh."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs a timer of CPU time")

    def restart():
        assert tracemalloc.get_traced_memory()[1] < MEMORY_BYTES
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        tracemalloc.start()

    earlier = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("a reader does not end"))
    yield restart
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, earlier)
    tracemalloc.stop()


@pytest.mark.parametrize("name", [*TEXTS, *IMAGES])
def test_a_damaged_file_is_read_or_refused(tmp_path, capped, name):
    write_samples(tmp_path)
    path, chance = tmp_path / name, random.Random(name)
    assert read(path).any()
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    whole, refused = unpack(path.read_bytes()), 0
    for _ in range(ROUNDS):
        path.write_bytes(pack(damaged(whole, name in IMAGES[:3], chance)))
        capped()
        try:
            assert np.isfinite(read(path)).all()
        except InputError:
            refused += 1
    capped()
    assert refused
