"""What the headers say about one two-dimensional image. Vectors here are LPS millimetres."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import attrs
import numpy as np

from regcore import Array

T = TypeVar("T")
Vector = tuple[float, ...]
Source = tuple[str, str]
"""A fact, such as `inversion_time_ms`, and a place in the header that may state it."""

PLAUSIBLE_SPACING_MM = (0.001, 100.0)
"""From micro-CT to a survey scan's slabs."""
UNWEIGHTED_S_MM2 = 50.0
"""Up to this b-value an image may lack a direction; above it, such an image is a trace."""


@attrs.frozen(kw_only=True, eq=False)
class File:
    """A DICOM file. Its patient, date and description are for sorting: no result holds them."""

    path: Path
    patient: tuple[str, ...]
    date: str
    study_uid: str
    series_uid: str
    series: int
    instance: int
    description: str
    multi_frame: bool
    damage: str = ""
    body_surface_area_m2: float | None = None
    frame_of_reference_uid: str = ""

    @property
    def title(self) -> str:
        """Its description, less the numbers that count slices."""
        return re.sub(r"[\W\d_]", "", self.description.casefold())


@attrs.frozen(kw_only=True, cache_hash=True)
class FieldOfView:
    """The pixels of an image without its position: along a row first, then down a column."""

    shape: tuple[int, int]
    spacing: Vector
    cosines: Vector

    @cached_property
    def axes(self) -> Array:
        """Unit vectors (3, 3): along a row, down a column, and their cross product."""
        row, column = np.reshape(self.cosines, (2, 3))
        axes = np.array([row, column, np.cross(row, column)])
        return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))

    @cached_property
    def steps(self) -> Array:
        """The steps (2, 3) from a pixel to its two neighbours."""
        return np.asarray(self.axes[:2] * np.array(self.spacing)[:, None])

    @cached_property
    def to_centre(self) -> Array:
        """The vector from the first pixel to the middle of the image."""
        return np.asarray((np.array(self.shape) - 1) / 2 @ self.steps)

    def matches(self, other: "FieldOfView") -> bool:
        """Tell whether the two differ by no more than the rounding of header values."""
        return self == other or (
            self.shape == other.shape and np.abs(self.steps - other.steps).max() < 1e-3 * min(self.spacing)
        )

    def degrees_from(self, direction: Array) -> float:
        """Return the angle between the normal and a unit vector, whichever way each points."""
        return float(np.degrees(np.arccos(min(abs(self.axes[2] @ direction), 1.0))))


@attrs.frozen(kw_only=True)
class Contrast:
    """What must agree between images for them to belong to one scan."""

    modality: str
    sequence: str
    component: str
    echo: int
    derived: bool
    tagged: bool
    coil: str = ""
    """Named only where each coil has images of its own."""


@attrs.frozen(kw_only=True)
class Encoding:
    """Diffusion weighting as the scanner states it. b-values are in s/mm²."""

    bvalue: float | None = None
    direction: Vector | None = None
    trace: bool = False
    steam: bool = False
    spin_echo: bool = False
    spoiler: float | None = None
    assumed_rr_ms: float | None = None
    fault: str = ""
    """Why a gradient that is stated cannot be used; it completes 'its images ...'."""
    caution: str = ""


@attrs.frozen(kw_only=True, eq=False)
class Image:
    """One slice at one time: a classic file, a frame of an enhanced file, or a mosaic's tile."""

    file: File
    frame: int
    corner: tuple[int, int] = (0, 0)
    stored_shape: tuple[int, int]
    fov: FieldOfView
    origin: Vector
    thickness: float
    contrast: Contrast
    encoding: Encoding | None
    coil: str
    acquisition: int
    temporal_position: tuple[int, ...]
    """Every element that counts time points, the weightiest first."""
    dimension_indices: Vector
    time_of_day_s: float
    trigger_ms: float | None
    phase_percent: float
    phases: int
    rr_ms: float | None
    echo_ms: float
    times_ms: Mapping[Source, float]
    inversion_recovery: bool
    slope: float
    intercept: float
    philips_scale: float | None
    monochrome1: bool

    @property
    def instance(self) -> int:
        return self.file.instance

    @property
    def phase(self) -> float:
        """What orders the frames of a cine: the trigger time, or else the percentage of the beat."""
        return self.trigger_ms or self.phase_percent

    @property
    def centre(self) -> Array:
        return np.asarray(self.origin + self.fov.to_centre)


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Things with equal keys, in their order."""
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())
