"""Refusing images that cannot be registered, before any long work."""

import numpy as np

from regcore.data.series import Series
from regcore.errors import InputError


def check_voxels(series: Series, name: str) -> None:
    for index, frame in enumerate(series.frames):
        if not np.isfinite(frame).all():
            raise InputError(
                f"{name} is NaN or infinite in {np.count_nonzero(~np.isfinite(frame)):,} of frame {index}'s voxels; "
                "replace them, with 0 for instance"
            )


def check_geometry(series: Series, name: str) -> None:
    if len(series) < 2:
        raise InputError(
            f"{name} has one frame, and registration needs two or more. Give further files, or, "
            "if its third axis is time, store it with shape X × Y × 1 × frames."
        )
    first = series.grids[0]
    for index, grid in enumerate(series.grids):
        if grid.ndim < 2:
            raise InputError(f"frame {index} has shape {grid.shape}, which is neither a slice nor a volume")
        if grid.ndim != first.ndim:
            raise InputError(f"frame 0 is {first.ndim}D and frame {index} is {grid.ndim}D; they must be alike")
        apart = abs(first.to_index(grid.centre)[first.slice_axis])
        if grid.ndim == 2 and (abs(grid.normal @ first.normal) < 0.999 or apart > 0.5):
            raise InputError(f"frames 0 and {index} are slices in different planes, so they cannot be registered")


def check_contrast(series: Series, names: list[str]) -> Series:
    blank = [index for index, frame in enumerate(series.frames) if frame.min() == frame.max()]
    if series.reference in blank or len(blank) == len(series) - 1:
        index = series.reference if series.reference in blank else blank[0]
        name = names[index] if len(names) == len(series) else f"frame {index} of {', '.join(names)}"
        raise InputError(f"{name} is a constant image, so there is nothing in it to register")
    return series.with_notes(*(f"Frame {index} is blank; its motion cannot be measured." for index in blank))
