"""Time whole commands beside their peers, one at a time, and print the medians as a Markdown table.

    python benchmarks/time_commands.py DATA [ROUNDS]

It needs the extras `elastix` and `demons`, and the cases laid out as for `regcore bench`.
"""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

from regcore import Grid, write_nifti, write_table
from regcore_bench import stopwatch
from regcore_standard.formats.nifti_file import read_nifti

_SUBJECTS, _MISSING_ROWS, _POINTS, _SIDE = 12, 20_000, 100_000, 256
_TIMEOUT_S = 3600
_COMMANDS = {
    "run cine": "run cine data/cine/stacom-v1/cine.nii.gz --out out/cine",
    "run cine-demons": "run cine-demons data/cine/stacom-v1/cine.nii.gz --labels data/cine/stacom-v1/labels.nii.gz "
    "--out out/demons",
    "run cine, a core busy": "run cine data/cine/stacom-v1/cine.nii.gz --out out/busy",
    "analyze": "analyze out/busy --set analyses.strain.end_systole=11",
    "batch cine": "batch cine cohort.csv --out out/cohort",
    "export --inverse-fields": "export out/cine --inverse-fields out/fields",
    "apply --to-frame": "apply out/cine --image out/cine/input/labels.nii.gz --to-frame --out out/moved.nii.gz",
    "apply --points, 3": "apply out/cine --points few.csv --out out/few.csv",
    "apply --points, one frame": "apply out/cine --points many.csv --to-frame --frame 10 --out out/one.csv",
    "apply --points, all frames": "apply out/cine --points many.csv --out out/many.csv",
    "run cine, a study": "run cine data/cine/siemens-study/dicom --out out/study",
    "run cine, its stack": "run cine data/cine/siemens-study/dicom --series 7001-12001 --out out/stack",
    "run dtcmr": "run dtcmr data/dtcmr/sim-1/dwi.nii.gz --out out/dtcmr",
    "run dtcmr-elastix": "run dtcmr-elastix data/dtcmr/sim-1/dwi.nii.gz --out out/elastix",
    "run mapping": "run mapping data/mapping/stone-2-1/frames.nii.gz --out out/mapping",
    "run pair, lung": "run pair data/pairs/lung-ct/fixed.nii.gz data/pairs/lung-ct/moving.nii.gz --out out/lung",
    "run pair, 256³": "run pair fixed.nii.gz moving.nii.gz --out out/pair",
    "show": "show cine",
    "batch, files missing": "batch cine missing.csv --out out/missing",
}


def make_inputs() -> None:
    random, cine = np.random.default_rng(0), "data/cine/stacom-v1/cine.nii.gz"
    scan, copies = read_nifti(Path(cine)), [f"copy-{n}.nii.gz" for n in range(_SUBJECTS)]
    for offset, name in enumerate(copies):  # a cohort knows its subjects by their images
        write_nifti(Path(name), np.stack(scan.frames, axis=-1).astype(np.int16) + offset, scan.grid, scan.times_s)
    for name, files in {"cohort": copies, "missing": [f"{n}.nii" for n in range(_MISSING_ROWS)]}.items():
        write_table(Path(f"{name}.csv"), {"id": [f"s{n}" for n in range(len(files))], "input": files})
    points = scan.grid.centre + random.uniform(-40, 40, (_POINTS, 3))
    for name, own in {"few": points[:3], "many": points}.items():
        labels = {"label": [f"p{n}" for n in range(len(own))]}
        write_table(Path(f"{name}.csv"), labels | dict(zip("ras", own.T, strict=True)))
    shape = (_SIDE,) * 3
    texture = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), 3)
    places = np.indices(shape, np.float32)
    moving = (600 + 180 * texture / texture.std()) * (np.linalg.norm(places - _SIDE / 2, axis=0) < 0.43 * _SIDE)
    fixed = ndimage.map_coordinates(moving, places + 3 + 4 * np.sin(np.roll(places, 1, axis=0) / 18), order=1)
    for name, image in {"fixed": fixed, "moving": moving}.items():
        write_nifti(Path(f"{name}.nii.gz"), random.normal(image, 10).astype(np.int16), Grid(shape, np.eye(4)))


def measure(command: str) -> list[float]:
    """Seconds of registration, of the whole command and of CPU, and megabytes of memory and of disk."""
    words = command.split()
    watch = [sys.executable, stopwatch.__file__, str(_TIMEOUT_S), sys.executable, "-m", "regcore", *words]
    done = subprocess.run(watch, capture_output=True, text=True, check=True)
    used, registration_s, size = json.loads(done.stdout), np.nan, np.nan
    if used["status"] != ("missing.csv" in words):
        sys.exit(f"regcore {command} ended with {used['status']}: {done.stderr[-500:]}")
    if words[0] == "run":
        registration_s = json.loads(Path(words[-1], "summary.json").read_text("utf-8"))["registration_seconds"]
        size = sum(file.stat().st_size for file in Path(words[-1]).rglob("*") if file.is_file()) / 1e6
    return [registration_s, used["wall_s"], used.get("cpu_s", np.nan), used.get("peak_mb", np.nan), size]


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            yield
        finally:
            other.kill()


def main(data: str, rounds: str = "3") -> None:
    cases, measured = Path(data).resolve(), defaultdict(list)
    with TemporaryDirectory() as folder, chdir(folder):
        Path("data").symlink_to(cases)
        make_inputs()
        for _ in range(int(rounds)):  # in turn, so that a slow spell falls on all alike
            Path("out").mkdir()
            for title, command in _COMMANDS.items():
                with busy_core() if "busy" in title else nullcontext():
                    measured[title].append(measure(command))
            shutil.rmtree("out")
    print(
        "| Command | Registration, s | Whole command, s (range) | CPU, s | Peak, MB | Result, MB |\n" + "|---" * 6 + "|"
    )
    for title, rows in measured.items():
        registration, wall, cpu, peak, size = np.median(rows, axis=0)
        least, *_, most = sorted([row[1] for row in rows] * 2)
        cells = f"{registration:.1f} | {wall:.1f} ({least:.1f}–{most:.1f}) | {cpu:.1f} | {peak:.0f} | {size:.0f}"
        print(f"| {title} | {cells} |".replace("nan", ""))


if __name__ == "__main__":
    main(*sys.argv[1:])
