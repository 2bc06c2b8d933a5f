"""What holds for every component, and for every transform."""

import copy
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomli_w
import torch
from torch import Tensor

from regcore.data.series import Series
from regcore.options import SLOT_KINDS
from regcore.results.storage import load_transform, save_transform
from regcore.specs.parsing import parse, unparse
from regcore.testing.examples import devices, inner_points
from regcore.transforms.transform import Transform

_STEP_MM = 0.05


def require(holds: Any, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


def require_close(actual: Tensor, expected: Tensor, tolerance: float, problem: str) -> None:
    require(actual.shape == expected.shape, f"{problem}: shape {tuple(actual.shape)}, not {tuple(expected.shape)}")
    error = float((actual.cpu() - expected.cpu()).detach().abs().max())
    require(error <= tolerance, f"{problem}: off by {error:.3g}")


def check_options(part: Any, protocol: type) -> None:
    require(attrs.has(type(part)), "it is not declared with @component")
    require(isinstance(part, protocol), f"it lacks a method of a {SLOT_KINDS[protocol]}")
    stored = tomllib.loads(tomli_w.dumps(unparse(part)))
    require(parse(type(part), stored) == part, "its options do not survive being written to TOML")


@torch.no_grad()
def check_transform(transform: Transform, series: Series) -> None:
    grid, frames, points = series.grid, torch.arange(len(series)), inner_points(series.grid)
    moved = transform(points, frames)
    require(moved.shape == (len(frames), *points.shape), f"moved points have shape {tuple(moved.shape)}, not (F, N, 3)")
    require(moved.isfinite().all(), "moved points are not finite")
    require_close(moved[series.reference], points, 1e-3, "the reference frame moves")
    require_close(transform(points, frames[-1:]), moved[-1:], 1e-3, "a frame's motion depends on the others asked for")
    require_close(transform(points.expand_as(moved), frames), moved, 1e-3, "(F, N, 3) points move unlike (N, 3) ones")

    also_moved, jacobian = transform.with_jacobian(points, frames)
    require_close(also_moved, moved, 1e-3, "with_jacobian and forward move points differently")
    for direction in torch.tensor(grid.basis, dtype=torch.float32):
        ahead, behind = (transform(points + sign * _STEP_MM * direction, frames) for sign in (1, -1))
        errors = (jacobian @ direction - (ahead - behind) / (2 * _STEP_MM)).abs().amax(dim=-1)
        # A quantile, as a piecewise-linear field has kinks that a few of the differences straddle.
        require(errors.quantile(0.9) < 5e-3, f"the Jacobian is off its finite differences by {errors.max():.3g}")

    centres = torch.from_numpy(grid.points(np.float32))
    on_grid = transform(centres.reshape(-1, 3), frames).reshape(-1, *centres.shape)
    require_close(transform.map_grid(grid, frames), on_grid, 0.02, "map_grid and forward differ")
    motion = (on_grid - centres).norm(dim=-1).amax(dim=0)
    motion[transform.support(grid)] = 0
    require(motion.max() < 1e-3, "points outside its support move")

    with tempfile.TemporaryDirectory() as folder:
        save_transform(transform, Path(folder, "transform.safetensors"))
        loaded = load_transform(Path(folder, "transform.safetensors"))
    require_close(loaded(points, frames), moved, 1e-5, "it changes when saved and loaded; keep its state in buffers")
    for device in devices()[1:]:
        there = copy.deepcopy(transform).to(device)(points.to(device), frames.to(device))
        require_close(there, moved, 1e-2, f"it differs on {device}")
