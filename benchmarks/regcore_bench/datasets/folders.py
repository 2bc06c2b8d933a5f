"""The benchmark's own layout: a folder for each case. Other data sets write their cases in it too."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

from regcore import InputError, component, option
from regcore_bench.protocols import Case

_INPUTS = (("cine.nii.gz",), ("dwi.nii.gz",), ("frames.nii.gz",), ("fixed.nii.gz", "moving.nii.gz"), ("dicom",))
_FRAME_KEYS = ("reference_frame", "end_systole_frame")
_TRUTH = {
    "landmarks": "landmarks.csv",
    "moved_landmarks": "truth/landmarks.csv",
    "labels": "truth/labels_es.nii.gz",
    "frame_labels": "truth/labels.nii.gz",
    "motion": "truth.npz",
}


@component
class Folders:
    """Every folder under --data that matches a pattern is a case.

    A simulation's truth is in `truth.npz` or `truth/motion.npz`. For N `voxels` (N, 3) of the wall, it holds
    `displacement_ras_mm` (frames, N, 3). A cine adds `circumferential_percent` and `radial_percent` (frames, N).
    Diffusion adds `helix_deg` (N), `radial_ras` (N, 3), `long_axis_ras` and `corrupted_frames`.
    """

    pattern: str = option(help='Such as "cine/acdc-*".')
    labelled: bool = option(default=True, help="Whether pipelines get the labels. Metrics always do.")

    def problems(self) -> list[str]:
        return [] if is_relative_pattern(self.pattern) else ["pattern: give a path within --data"]

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        found = sorted(require_data(data).glob(self.pattern))
        return [case_in(folder, labelled=self.labelled) for folder in found if folder.is_dir()]


def is_relative_pattern(pattern: str) -> bool:
    return bool(Path(pattern).parts) and not Path(pattern).is_absolute()


def require_data(data: Path | None) -> Path:
    if data is None:
        raise InputError("this suite needs cases: give --data DIR, or try the suite quick, which needs none")
    return data


def case_in(folder: Path, *, labelled: bool = True) -> Case:
    def present(name: str) -> Path | None:
        return folder / name if (folder / name).exists() else None

    inputs = next((names for names in _INPUTS if all(map(present, names))), None)
    if inputs is None:
        raise InputError(f"{folder} is no case: it has no {', no '.join(map(' with '.join, _INPUTS))}")
    frames, motion = _described(folder / "case.json")
    truth = _TRUTH | ({"motion": "truth/motion.npz"} if present("truth/motion.npz") else {})
    return Case(
        name=folder.name,
        inputs=tuple(folder / name for name in inputs),
        sidecars=tuple(filter(None, map(present, ("dwi.bval", "dwi.bvec")))),
        labels=present("labels.nii.gz"),
        segments=present("aha17.nii.gz"),
        labelled=labelled,
        reference=frames.get("reference_frame", 0),
        end_systole=frames.get("end_systole_frame"),
        motion=motion,
        truth={kind: folder / name for kind, name in truth.items() if present(name)},
    )


def _described(path: Path) -> tuple[dict[str, int], str]:
    """The frame numbers, and the kind of motion."""
    if not path.exists():
        return {}, ""
    try:
        stated = {key.lower(): value for key, value in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f'{path} is not JSON such as {{"reference_frame": 0, "end_systole_frame": 10}}') from error
    frames = {key: stated.pop(key) for key in _FRAME_KEYS if key in stated}
    for key in stated:  # other keys are the user's own, unless they look like a slip
        if meant := get_close_matches(key, [known for known in _FRAME_KEYS if known not in frames], cutoff=0.7):
            raise InputError(f"{path} has the key {key!r}; did you mean {meant[0]!r}?")
    for key, value in frames.items():
        if type(value) is not int or value < 0:
            raise InputError(f"{path}: {key} is {value!r}; give a whole number, counted from 0")
    return frames, str(stated.get("motion", ""))


def made_once(folder: Path, write: Callable[[Path], None], *, labelled: bool = True) -> Case:
    """The case in a folder, which `write` fills unless an earlier run finished doing so."""
    if not folder.exists():
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        partial.rename(folder)
    return case_in(folder, labelled=labelled)


def write_frame_numbers(folder: Path, reference: int, end_systole: int, **more: str) -> None:
    described = {"reference_frame": reference, "end_systole_frame": end_systole, **more}
    (folder / "case.json").write_text(json.dumps(described))
