"""Transforms and series on disk: safetensors, NIfTI and JSON, never pickle."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import attrs
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from regcore.data.grid import Array, Grid
from regcore.data.nifti import write_nifti
from regcore.data.series import Labels, Segmentation, Series, facts_for_json
from regcore.data.study import Study
from regcore.data.trace import Trace
from regcore.errors import InputError
from regcore.inputs.labels import match_labels
from regcore.inputs.sources import read_nifti
from regcore.protocols import Model, Registration
from regcore.results.folder import series_folder
from regcore.results.migration import upgraded_series
from regcore.results.publishing import FILES, published
from regcore.specs.parsing import parse
from regcore.specs.registry import registry
from regcore.specs.toml import anchored
from regcore.transforms.transform import Composed, Domain, Field, Slicewise, Transform

_LEAST_ROUNDED_VOXELS = 2**23  # below it, float32 takes under 30 MB
_LEAST_ROUNDED_LEVELS = 255  # as in an 8-bit image
_REGISTRATION_FILES = ("transform.safetensors", "trace.safetensors", "registered.", "input/frame", FILES)


@contextmanager
def storing(registrations: Mapping[str, Registration], main: str, trace: Trace, folder: Path) -> Iterator[None]:
    """Write what registering made. The images are compressed while the block runs."""
    folders = {folder / series_folder(name, main): registration for name, registration in registrations.items()}
    for registration in registrations.values():
        round_like_input(registration.registered, registration.series)
    with ThreadPoolExecutor(1) as writer:
        written = writer.map(save_images, folders.values(), folders)
        yield
        list(written)
    for own, registration in folders.items():
        save_transform(registration.transform, own / "transform.safetensors")
    trace.save(folder / "trace.safetensors")


def registration_files(study: Study) -> tuple[str, ...]:
    """How the names begin of the files that `storing` writes."""
    return tuple(series_folder(name, study.main) + file for name in study for file in _REGISTRATION_FILES)


def save_transform(transform: Transform, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in transform.state_dict().items()}
    path.write_bytes(save(tensors, metadata={"transform": json.dumps(_describe(transform, path.parent))}))


def load_transform(path: Path) -> Transform:
    try:
        with safe_open(path, "pt") as file, torch.random.fork_rng(devices=[]):
            transform = _build(json.loads(file.metadata()["transform"]), path)
            transform.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from error
    return transform.requires_grad_(False).eval()


def _describe(transform: Transform, folder: Path) -> dict[str, Any]:
    if isinstance(transform, Composed):
        return {"inner": _describe(transform.inner, folder), "outer": _describe(transform.outer, folder)}
    if isinstance(transform, Slicewise):
        slices = [_describe(cast(Transform, part), folder) for part in transform.slices]
        return {"grid": transform.grid.to_json(), "slices": slices}
    if not isinstance(transform, Field):
        raise InputError(f"{type(transform).__name__} cannot be stored; a solver must return a model's Field")
    return {
        "model": published(transform.model, Model, into=folder, most_bytes=math.inf),
        "package": registry().entry_of(type(transform.model)).package,
        "grid": transform.domain.grid.to_json(),
        "frames": int(transform.domain.frame_count),
        "reference": int(transform.domain.reference),
    }


def _build(node: dict[str, Any], path: Path) -> Transform:
    if "inner" in node:
        return Composed(_build(node["inner"], path), _build(node["outer"], path))
    grid = Grid(**node["grid"])
    if "slices" in node:
        return Slicewise(grid, [_build(part, path) for part in node["slices"]])
    require_plugin("model", node["model"]["use"], node["package"], path.parent)
    model = parse(Model, anchored(node["model"], path.parent), str(path))  # type: ignore[type-abstract]
    return model.build(Domain(grid, node["frames"], node["reference"]))


def require_plugin(kind: str, name: str, package: str, result: Path) -> None:
    if not registry().offers(kind, name):
        remedy = f"install the package {package}" if package else "add it with registry().add"
        raise InputError(f"{result} was made with the {kind} {name!r}, which is not installed; {remedy}")


def round_like_input(registered: Array, series: Series) -> None:
    """Round a large series in place, where the input is whole numbers of fine steps. That halves its file."""
    fine = registered.size >= _LEAST_ROUNDED_VOXELS and np.ptp(series.frames[series.reference]) >= _LEAST_ROUNDED_LEVELS
    if fine and all(np.array_equal(frame, np.rint(frame)) for frame in series.frames):
        np.rint(registered, out=registered)


def save_images(registration: Registration, folder: Path) -> None:
    series, registered = registration.series, registration.registered
    large = registered.size >= _LEAST_ROUNDED_VOXELS
    voxels = _compact(tuple(registered)) if large else np.moveaxis(registered, 0, -1)
    write_nifti(folder / "registered.nii.gz", voxels, series.grid, series.times_s)
    if times := facts_for_json(series, [name for name in series.facts if name.endswith("_time_ms")]):
        (folder / "registered.json").write_text(json.dumps({"RegcoreFacts": times}, indent=1) + "\n", encoding="utf-8")
    del voxels  # before the next copy is made
    _save_frames(series, folder / "input")


def _save_frames(series: Series, folder: Path) -> None:
    if series.shares_grid:
        write_nifti(folder / "frames.nii.gz", _compact(series.frames), series.grid, series.times_s)
        return
    for index, (frame, grid) in enumerate(zip(series.frames, series.grids, strict=True)):
        write_nifti(folder / f"frame-{index:04}.nii.gz", _compact((frame,))[..., 0], grid)


def _compact(frames: tuple[Array, ...]) -> Array:
    """(X, Y, Z, F), as int16 where that loses nothing."""
    shape = (*frames[0].shape, len(frames))
    voxels = np.empty(shape, np.int16, order="F")
    with np.errstate(invalid="ignore"):
        for index, frame in enumerate(frames):
            voxels[..., index] = frame
            if not np.array_equal(voxels[..., index], frame):
                return np.stack(frames, axis=-1, out=np.empty(shape, np.float32, order="F"))
    return voxels


def save_series(series: Series, folder: Path) -> None:
    """Everything but the frames."""
    labels, found = series.labels, series.segmentation
    known = {
        "grids": [grid.to_json() for grid in ((series.grid,) if series.shares_grid else series.grids)],
        "reference": series.reference,
        "times_s": None if series.times_s is None else np.asarray(series.times_s).tolist(),
        "facts": {name: np.asarray(values).tolist() for name, values in series.facts.items()},
        "label_names": _numbers(labels.names) if labels else {},
        "automatic_labels": bool(labels and labels.automatic),
        "segmentation_names": _numbers(found.names) if found else {},
        "notes": series.notes,
        "spare_box": None if not found or found.spare is None else [[part.start, part.stop] for part in found.box],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "series.json").write_text(json.dumps(known), encoding="utf-8")
    for name, values in {"labels": labels and labels.values, "segments": labels and labels.segments}.items():
        if isinstance(values, np.ndarray):
            write_nifti(folder / f"{name}.nii.gz", values, series.grid)
    for frame, values in labels.other_frames.items() if labels else ():
        write_nifti(folder / f"labels-{frame:04}.nii.gz", values, series.grid)
    if found:
        write_nifti(folder / "segmentation.nii.gz", np.moveaxis(found.values, 0, -1), series.grid)
    if found and found.spare is not None:
        write_nifti(folder / "spare.nii.gz", np.moveaxis(found.spare, 0, -1), series.grid.crop(found.box))


def _numbers(names: Mapping[str, int]) -> dict[str, int]:
    return {name: int(value) for name, value in names.items()}


@contextmanager
def _series_file(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        yield upgraded_series(json.loads((folder / "series.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / 'series.json'} is missing or damaged") from error


def load_grids(folder: Path) -> tuple[Grid, ...]:
    """One for each frame, or one for all."""
    with _series_file(folder) as known:
        return tuple(Grid(**grid) for grid in known["grids"])


def load_series(folder: Path, frames: Sequence[Array] = ()) -> Series:
    """`frames` are for a folder that has none."""
    grids = load_grids(folder)
    with _series_file(folder) as known:
        reference, label_names, notes = known["reference"], known["label_names"], tuple(known["notes"])
        times_s = None if known["times_s"] is None else np.array(known["times_s"])
        facts = {name: np.array(fact) for name, fact in known["facts"].items()}
    names = ["frames"] if len(grids) == 1 else [f"frame-{index:04}" for index in range(len(grids))]
    frames = frames or [
        frame for name, grid in zip(names, grids, strict=True) for frame in load_frames(folder / f"{name}.nii.gz", grid)
    ]
    grids *= len(frames) // len(grids)
    series = Series(frames=frames, grids=grids, reference=reference, times_s=times_s, facts=facts, notes=notes)
    values, segments = (_load_labels(folder / f"{name}.nii.gz", series) for name in ("labels", "segments"))
    if found_names := known["segmentation_names"]:
        found = np.array(load_frames(folder / "segmentation.nii.gz", series.grid), np.uint8)
        box, spare = tuple(slice(*ends) for ends in known.get("spare_box") or [[None]] * 3), None
        if known.get("spare_box"):
            spare = np.array(load_frames(folder / "spare.nii.gz", series.grid.crop(box)), np.uint8)
        series = attrs.evolve(series, segmentation=Segmentation(values=found, names=found_names, box=box, spare=spare))
    if values is None:
        return series
    further = {frame: _load_labels(folder / f"labels-{frame:04}.nii.gz", series) for frame in range(len(series))}
    others = {frame: drawn.astype(np.int16) for frame, drawn in further.items() if drawn is not None}
    return attrs.evolve(series, labels=Labels(values, label_names, segments, others, known["automatic_labels"]))


def load_frames(path: Path, grid: Grid) -> tuple[Array, ...]:
    stored = read_nifti(path)
    if stored.grid.shape != grid.shape:
        raise InputError(f"{path} has been replaced: its shape is {stored.grid.shape}, and the result's {grid.shape}")
    return stored.frames


def _load_labels(path: Path, series: Series) -> Array | None:
    if not path.exists():
        return None
    stored = read_nifti(path)
    if len(stored) == 1 and stored.grid.matches(series.grid):
        return stored.frames[0].astype(np.int32)
    return match_labels(stored, series, str(path))  # a viewer saved over it, on a grid of its own
