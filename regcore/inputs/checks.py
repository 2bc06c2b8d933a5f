"""Refusing images that cannot be registered, before any long work."""

import numpy as np

from regcore.data.series import Series
from regcore.data.study import Study
from regcore.errors import InputError

_VOXEL_MM = 0.01, 100.0  # wider than MR microscopy and PET need, and narrower than a slip between m, mm and µm
_FURTHEST_MM = 1e5  # beyond this, float32 positions are coarser than 0.01 mm
_LEAST_SIDE = 4  # voxels, which a cubic spline spans


def check_voxels(series: Series, name: str) -> None:
    for index, frame in enumerate(series.frames):
        if not np.isfinite(frame).all():
            raise InputError(
                f"{name} is NaN or infinite in {np.count_nonzero(~np.isfinite(frame)):,} of frame {index}'s voxels; "
                "replace them, with 0 for instance"
            )


def check_spacing(series: Series, name: str) -> None:
    for grid in series.grids:
        sizes = grid.spacing[list(grid.axes)]
        if ((sizes < _VOXEL_MM[0]) | (sizes > _VOXEL_MM[1])).any():
            unit = "metres" if sizes.min() < _VOXEL_MM[0] else "micrometres"
            raise InputError(
                f"{name} has a voxel size of {' × '.join(f'{size:.3g}' for size in sizes)} mm, and regcore takes "
                f"{_VOXEL_MM[0]:g} to {_VOXEL_MM[1]:g} mm. If its header is in {unit}, state that unit there."
            )
        if (distance := np.abs(grid.centre).max()) > _FURTHEST_MM:
            raise InputError(f"{name} lies {distance / 1000:.3g} m from the origin; correct the position in its header")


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


def check_sides(study: Study) -> None:
    for name, series in study.items():
        with study.naming(name):
            for index, grid in enumerate(series.grids):
                if sorted(grid.shape)[1] < _LEAST_SIDE:
                    raise InputError(
                        f"frame {index} has shape {grid.shape}, and registration needs {_LEAST_SIDE} voxels along "
                        "two axes"
                    )


def check_contrast(series: Series, names: list[str]) -> Series:
    blank = [index for index, frame in enumerate(series.frames) if frame.min() == frame.max()]
    if series.reference in blank or len(blank) == len(series) - 1:
        index = series.reference if series.reference in blank else blank[0]
        name = names[index] if len(names) == len(series) else f"frame {index} of {', '.join(names)}"
        raise InputError(f"{name} is a constant image, so there is nothing in it to register")
    return series.with_notes(*(f"Frame {index} is blank; its motion cannot be measured." for index in blank))
