"""The slices of a scan: their order, and the grid that they make."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from regcore import Array, Grid, InputError

from .images import PLAUSIBLE_SPACING_MM, FieldOfView, Image
from .scans import Scan
from .stacks import MAX_TILT_DEGREES, evenly_spaced, usual_gap
from .wording import listed

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])
_DAY_S = 86_400


@attrs.frozen(eq=False)
class ScanSlice:
    index: int
    """Its place in the whole scan, counted from 0."""
    images: list[Image]

    def __str__(self) -> str:
        return f"slice {self.index} (series {listed(sorted({p.file.series for p in self.images}), 4)})"


def ordered_slices(scan: Scan, wanted: range | None) -> list[ScanSlice]:
    """The slices in order of position, starting from the end that was scanned first."""
    groups = scan.slices
    first, last = (min((p.file.series, p.instance, p.frame, p.corner[::-1]) for p in groups[n]) for n in (0, -1))
    slices = [ScanSlice(n, images) for n, images in enumerate(groups[::-1] if last < first else groups)]
    if wanted is None:
        return slices
    if not wanted or wanted[-1] >= len(slices):
        raise InputError(f"scan {scan.key} has slices 0 to {len(slices) - 1}; ask for some of those, lowest first")
    return [slices[n] for n in wanted]


def chronological(images: Sequence[Image]) -> Callable[[Image], tuple[Any, ...]]:
    """A sort key for these images: time of day and series, then the elements that count within a series."""
    clocks = [image.time_of_day_s for image in images]
    # Dates cannot be trusted, so a scan that runs past midnight is known by its times alone.
    shift = _DAY_S / 2 if max(clocks) - min(clocks) > _DAY_S / 2 else 0.0
    return lambda p: (
        (p.time_of_day_s + shift) % _DAY_S,
        p.file.series,
        p.temporal_position,
        p.acquisition,
        p.instance,
        p.dimension_indices,
        p.frame,
    )


@attrs.frozen(eq=False)
class StackGeometry:
    """Where a stack lies, in LPS."""

    fov: FieldOfView
    origin: Array
    step: Array
    count: int

    @property
    def grid(self) -> Grid:
        affine = np.eye(4)
        affine[:3] = LPS_TO_RAS @ np.column_stack([*self.fov.steps, self.step, self.origin])
        # NIfTI holds 32 bits, and a converted file must give the very same grid.
        return Grid((*self.fov.shape, self.count), affine.astype(np.float32))

    def fits(self, image: Image) -> bool:
        """Whether an image's pixels are those of the stack, to a tenth of a pixel."""
        shift = self.fov.axes[:2] @ (image.origin - self.origin) / self.fov.spacing
        return image.fov.matches(self.fov) and bool(np.abs(shift).max() < 0.1)


def place(slices: Sequence[ScanSlice], key: str) -> StackGeometry:
    """The grid that the slices share. Its spacing comes from their positions, and must be even."""
    firsts = [one.images[0] for one in slices]
    fov = Counter(image.fov for image in firsts).most_common(1)[0][0]
    normal = fov.axes[2]
    for one, image in zip(slices, firsts, strict=True):
        if (degrees := image.fov.degrees_from(normal)) > MAX_TILT_DEGREES:
            raise InputError(
                f"{one} of scan {key} is tilted {degrees:.1f}° from the others, so they make no stack. "
                "List the series that belong together with --series"
            )
    depths = np.array([image.centre @ normal for image in firsts])
    spacing = _even_spacing(slices, depths, key) if len(slices) > 1 else firsts[0].thickness
    if not PLAUSIBLE_SPACING_MM[0] <= abs(spacing) <= PLAUSIBLE_SPACING_MM[1]:
        raise InputError(
            f"the headers of scan {key} give a slice spacing of {abs(spacing):g} mm, as no stack has. "
            f"Export it again, or read one slice with --series {key}:0"
        )
    alike = [image.origin for image in firsts if image.fov.matches(fov)]
    in_plane = np.median(np.array(alike) @ fov.axes[:2].T, axis=0)
    # Rounding leaves the axes slightly skew, so the origin is solved for from its projections on them.
    return StackGeometry(fov, np.linalg.solve(fov.axes, [*in_plane, depths[0]]), spacing * normal, len(slices))


def _even_spacing(slices: Sequence[ScanSlice], depths: Array, key: str) -> float:
    if evenly_spaced(depths):
        return float(depths[-1] - depths[0]) / (len(depths) - 1)
    gaps, usual = np.abs(np.diff(depths)), usual_gap(depths)
    worst = int(np.abs(gaps - usual).argmax())
    before, after = slices[worst], slices[worst + 1]
    found = f"{before} and {after} are {gaps[worst]:.2f} mm apart, and the others {usual:.2f} mm"
    longer = (slices[0], before) if worst + 1 >= len(slices) / 2 else (after, slices[-1])
    part = f"read part of the stack with --series {key}:{longer[0].index}-{longer[1].index}"
    missing = round(gaps[worst] / usual) - 1
    if missing > 0 and abs(gaps[worst] / usual - missing - 1) < 0.05:
        what = "a missing slice" if missing == 1 else f"{missing} missing slices"
        raise InputError(f"scan {key} has {what}: {found}. Export it again, or {part}")
    raise InputError(
        f"scan {key} has uneven slice spacing: {found}. List the series that belong together with --series, or {part}"
    )
