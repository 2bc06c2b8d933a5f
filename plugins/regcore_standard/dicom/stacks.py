"""Tell a cine stack from the scouts, stress views and other stacks that are parallel to it."""

from collections.abc import Sequence

import numpy as np

from regcore import Array

from .images import grouped
from .subseries import Subseries, by_position

MAX_TILT_DEGREES = 0.25
FEWEST_SLICES = 3


def usual_gap(depths: Array) -> float:
    """The distance between most neighbours, of slices in order along their normal."""
    gaps = np.sort(np.abs(np.diff(depths)))
    return float(gaps[(len(gaps) - 1) // 2])


def slack_mm(gap: float) -> float:
    """How far a slice may lie from its place in an even stack."""
    return max(0.02 * abs(gap), 0.05)


def evenly_spaced(depths: Array) -> bool:
    even, gap = np.linspace(depths[0], depths[-1], len(depths), retstep=True)
    return bool(np.abs(depths - even).max() <= slack_mm(float(gap)))


def separate_stacks(parts: list[Subseries]) -> list[list[Subseries]]:
    """Split parallel subseries into the largest stack, with its rescans, and whatever was planned apart from it.

    One that continues the stack under the same name always stays, so that uneven spacing is reported.
    """
    normal = parts[0].fov.axes[2]
    plans = grouped(parts, lambda part: part if len(part.slices) >= FEWEST_SLICES else part.file.title)
    core, *others = sorted(plans, key=lambda plan: -len(_depths(plan, normal)))
    depths = _depths(core, normal)
    if not others or len(depths) < FEWEST_SLICES:
        return [parts]
    gap = usual_gap(depths)
    interleaved = evenly_spaced(_depths(parts, normal))
    apart = []
    for plan in others:
        alike = plan[0].file.title == core[0].file.title
        repeated = np.abs(_depths(plan, normal)[:, None] - depths).min(axis=1) <= slack_mm(gap)
        another_stack = repeated.sum() >= FEWEST_SLICES and not (alike and plan[0].fov.matches(core[0].fov))
        for part in plan:
            own = _depths([part], normal)
            steps = (own - depths[0]) / gap
            in_step = interleaved or gap * np.abs(steps - steps.round()).max() <= slack_mm(gap)
            fits = in_step and part.fov.degrees_from(core[0].fov.axes[2]) <= MAX_TILT_DEGREES
            beyond = own.min() > depths[-1] + gap / 2 or own.max() < depths[0] - gap / 2
            if another_stack or not (fits or (alike and beyond)):
                apart.append(part)
    return [[part for part in parts if part not in apart], *(separate_stacks(apart) if apart else [])]


def _depths(parts: Sequence[Subseries], normal: Array) -> Array:
    slices = by_position([images[0] for part in parts for images in part.slices], normal)
    return np.array([images[0].centre @ normal for images in slices])
