"""Tell a cine stack from the scouts, stress views and other stacks that are parallel to it."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .plane import Array
from .runs import Run, by_position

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


def separate_stacks(runs: list[Run]) -> list[list[Run]]:
    """Split parallel runs into the largest stack, with its rescans, and whatever was planned apart from it.

    A run that continues the stack under the same name always stays, so that uneven spacing is reported.
    """
    normal = runs[0].lattice.axes[2]
    plans: dict[Run | str, list[Run]] = defaultdict(list)
    for run in runs:
        plans[run if len(run.slices) >= FEWEST_SLICES else _name(run)].append(run)
    core, *others = sorted(plans.values(), key=lambda plan: -len(_depths(plan, normal)))
    depths = _depths(core, normal)
    if not others or len(depths) < FEWEST_SLICES:
        return [runs]
    gap = usual_gap(depths)
    interleaved = evenly_spaced(_depths(runs, normal))
    apart = []
    for plan in others:
        alike = _name(plan[0]) == _name(core[0])
        repeated = np.abs(_depths(plan, normal)[:, None] - depths).min(axis=1) <= slack_mm(gap)
        another_stack = repeated.sum() >= FEWEST_SLICES and not (alike and plan[0].lattice.matches(core[0].lattice))
        for run in plan:
            own = _depths([run], normal)
            steps = (own - depths[0]) / gap
            in_step = interleaved or gap * np.abs(steps - steps.round()).max() <= slack_mm(gap)
            fits = in_step and run.lattice.degrees_from(core[0].lattice.axes[2]) <= MAX_TILT_DEGREES
            beyond = own.min() > depths[-1] + gap / 2 or own.max() < depths[0] - gap / 2
            if another_stack or not (fits or (alike and beyond)):
                apart.append(run)
    return [[run for run in runs if run not in apart], *(separate_stacks(apart) if apart else [])]


def _name(run: Run) -> str:
    """Its description, less the numbers that count slices."""
    return re.sub(r"[\W\d_]", "", run.file.description.casefold())


def _depths(runs: Sequence[Run], normal: Array) -> Array:
    slices = by_position([planes[0] for run in runs for planes in run.slices], normal)
    return np.array([planes[0].centre @ normal for planes in slices])
