"""Whether the frames show one heart, beating once from end to end."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array, Series
from regcore_cine.analysis.criteria import EVERYTHING, Criterion, Measures, Verdict
from regcore_cine.analysis.cycles import LATEST_HALF_EMPTY, LATEST_HALF_EMPTY_S, REVERSED
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.end_diastole import cavity_sizes
from regcore_heart import likeness
from regcore_heart.phases import filling
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred

_FEWEST_FRAMES = 5  # fewer are chosen phases, and no film
_FROZEN = 0.1  # of the change in the usual slice
_LEAST_RHYTHM, _LEAST_RHYTHM_IF_SHIFTED = 0.55, 0.75  # the median over the slices; real stacks have 0.86 or more
_NO_RHYTHM = 0.4  # above it, noise alone may be the cause
_MOST_GROWTH = 1.3  # of a slice's cavity in systole; the most in acdc/training is 1.1
_LEAST_STROKE = 0.1  # of the cavity; in less, noise shapes the curve
_WIDEST_GAP, _STEEPEST_STEPS = 0.35, 1.3  # of the stroke; of the largest step between two other frames
_TURNED = 0.05  # of the stroke
_MOST_TRAVEL = 2.0  # times the way down and up again

SLICES_IN_PHASE = Criterion(
    "slices_in_phase",
    "slices do not beat together, and could not be brought into phase. Two neighbours' rhythms correlate better by "
    f"{likeness.CLEARLY_BETTER} with a lag, the slices' median correlation is under {_LEAST_RHYTHM} "
    f"({_LEAST_RHYTHM_IF_SHIFTED} if some were shifted), or a slice above the apical third grows by over "
    f"{_MOST_GROWTH - 1:.0%} in systole",
    EVERYTHING,
)
FROZEN_SLICES = Criterion(
    "frozen_slices", f"a slice changes over time by under {_FROZEN:.0%} of what the others do", EVERYTHING
)
WHOLE_BEAT = Criterion(
    "whole_beat",
    f"the cavity jumps by over {_WIDEST_GAP:.0%} of the stroke from the last frame to the first, so part of the "
    "beat is missing",
    (Measures.TIMING,),
)
BOTH_PHASES = Criterion(
    "both_phases", "part of the beat is missing, and end-diastole or end-systole may lie in that part", EVERYTHING
)
FRAME_ORDER = Criterion(
    "frame_order",
    f"the cavity's size rises and falls over {_MOST_TRAVEL:g} times as far as a beat needs, as if shuffled",
    EVERYTHING,
)
FRAMES_REVERSED = Criterion(
    "frames_reversed",
    f"the ventricle rests for over {LATEST_HALF_EMPTY:.0%} of the beat and {LATEST_HALF_EMPTY_S} s before it is half "
    "empty, and fills faster than that. The frames are then read backwards",
)
CRITERIA = (SLICES_IN_PHASE, FROZEN_SLICES, WHOLE_BEAT, BOTH_PHASES, FRAME_ORDER, FRAMES_REVERSED)


def slice_verdicts(deformation: Deformation, series: Series, shifted: bool) -> list[Verdict]:
    """Of a stack of short-axis slices. `shifted` says that some have been brought into phase already."""
    grid, mask = series.grid, deformation.series.mask("wall")
    assert mask is not None
    areas = np.count_nonzero(mask, axis=tuple(grid.slices_first[1:]))
    box = bounding_box(mask, np.where(np.arange(3) == grid.slice_axis, len(areas), 4))
    stacks = [
        series.frames[frame][box].transpose(grid.slices_first) for frame in np.flatnonzero(deformation.beat.shown)
    ]
    ringed = np.rint(grid.to_index(deformation.wall.centres)[:, grid.slice_axis])  # a solid apex may well stand still
    frozen = _frozen_slices(np.stack(stacks), areas * np.isin(np.arange(len(areas)), ringed))
    return [frozen, *([_in_phase(deformation, stacks, areas, shifted)] if frozen.check.passed else [])]


def _frozen_slices(stacks: Array, areas: Array) -> Verdict:
    """A slice that shows one picture in every frame, as when its scan was saved as a still."""
    (slices,) = np.nonzero(areas > 0.25 * areas.max())
    smooth = blurred(torch.from_numpy(stacks[:, slices]), [2.0, 2.0]).numpy()  # noise is no motion
    change = np.quantile(smooth.std(axis=0), 0.98, axis=(1, 2))  # at the edges that move most
    usual = np.median(change[change >= _FROZEN * change.max()])
    if not len(frozen := slices[change < _FROZEN * usual]):
        return FROZEN_SLICES.passed("no slice of the wall stands still while the others move")
    return FROZEN_SLICES.flagged(
        f"slice {_listed(frozen)} changes from frame to frame by under {_FROZEN:.0%} of what the others do, as when "
        "a scan is saved as a still. Convert the scan again"
    )


def _in_phase(deformation: Deformation, stacks: list[Array], areas: Array, shifted: bool) -> Verdict:
    beat, beating = deformation.beat, likeness.beating(areas)
    remedy = "Check the triggering; a real-time stack needs a program that picks one beat from each slice"
    sizes = cavity_sizes(deformation.series, beat.tracked)
    if len(stacks) >= likeness.FEWEST_FRAMES and _beats(sizes) and beating.sum() > 2:
        each = likeness.rhythms(likeness.thumbnails(stacks))
        if len(jumps := likeness.phase_jumps(each, areas)):
            return SLICES_IN_PHASE.flagged(
                f"slice {_listed(jumps)} is out of phase with the slice before it: their rhythms correlate better by "
                f"over {likeness.CLEARLY_BETTER} when one is shifted in time. {remedy}"
            )
        usual = np.median([likeness.agreement(own, each[beating].sum(axis=0) - own)[0] for own in each[beating]])
        if usual < (least := _LEAST_RHYTHM_IF_SHIFTED if shifted else _LEAST_RHYTHM):
            return SLICES_IN_PHASE.flagged(
                f"the slices do not beat together: their rhythms correlate by {usual:.2f}, and {least} is wanted. "
                f"{remedy}",
                clearly=shifted or usual < _NO_RHYTHM,
            )
    if not (found := deformation.series.segmentation) or "cavity" not in found.names:
        return SLICES_IN_PHASE.passed("the slices beat together")
    cavities = found.values[[beat.end_diastole, beat.end_systole]] == found.names["cavity"]
    full, empty = (own.sum(axis=tuple(deformation.series.grid.slices_first[1:])) for own in cavities)
    wall, grid = deformation.wall, deformation.series.grid
    upper = np.rint(grid.to_index(wall.centres[wall.ring_levels < 2])[:, grid.slice_axis]).astype(
        int
    )  # an apex may bulge
    if len(growing := np.intersect1d(upper, np.flatnonzero((full > 0) & (empty > _MOST_GROWTH * full)))):
        return SLICES_IN_PHASE.flagged(
            f"the cavity in slice {_listed(growing)} grows by over {_MOST_GROWTH - 1:.0%} while the rest empties. "
            "Unless that is an aneurysm or a wrong outline, the slice is out of phase. Look at it",
            clearly=bool((empty[growing] > _MOST_GROWTH**2 * full[growing]).any()),
        )
    return SLICES_IN_PHASE.passed("the slices beat together")


def frame_verdicts(deformation: Deformation, series: Series) -> list[Verdict]:
    """From the cavity's size over time, in any view."""
    beat, cycle = deformation.beat, deformation.beat.cycles[0]
    sizes = cavity_sizes(series, beat.tracked)
    sizes = sizes[known := beat.shown & np.isfinite(sizes)]
    if len(sizes) < _FEWEST_FRAMES or not _beats(sizes):
        return []
    level, frames = filling(sizes), np.flatnonzero(known)
    own = level[np.searchsorted(frames, cycle.frames[known[cycle.frames]])]
    if (travel := np.abs(own - np.roll(own, 1)).sum() / 2) > _MOST_TRAVEL:
        detail = f"the cavity's size rises and falls {travel:.1f} times as far as in one beat, and the limit is"
        return [
            FRAME_ORDER.flagged(f"{detail} {_MOST_TRAVEL:g}. The frames seem to be shuffled; convert the scan again")
        ]
    verdicts = [FRAME_ORDER.passed("the cavity empties and fills once in a beat")]
    if cycle.backwards and REVERSED not in series.facts:
        verdicts.append(
            FRAMES_REVERSED.flagged(
                f"the ventricle rests for over {LATEST_HALF_EMPTY:.0%} of the beat before it is half empty, which a "
                "heart does only when played in reverse, so the frames are read backwards. Confirm or undo that with "
                "--set analyses.strain.frames_reversed=true or false"
            )
        )
    return [*verdicts, *(_whole_beat(level, frames) if len(cycle.frames) == beat.shown.sum() else [])]


def _whole_beat(level: Array, frames: Array) -> list[Verdict]:
    if (gap := abs(level[0] - level[-1])) <= max(_WIDEST_GAP, _STEEPEST_STEPS * np.abs(np.diff(level)).max()):
        return [WHOLE_BEAT.passed("the last frame leads on to the first")]
    verdicts = [
        WHOLE_BEAT.flagged(
            f"the series does not hold one whole beat: from its last frame to its first the cavity jumps by "
            f"{gap:.0%} of the stroke, and the limit is {_WIDEST_GAP:.0%}. Give all the frames"
        )
    ]
    # Frame 0 follows the R wave, so a series may start full. It may not start or end empty, nor end still filling.
    missed = {"end-systole": min(level[[0, -1]]) < _TURNED, "end-diastole": level[-1] > 1 - _TURNED}
    for name in [name for name, is_missed in missed.items() if is_missed][:1]:
        end = frames[0] if name == "end-systole" and level[0] < _TURNED else frames[-1]
        detail = f"{name} may not have been scanned: the cavity is within {_TURNED:.0%} of the stroke of its extreme"
        verdicts.append(
            BOTH_PHASES.flagged(f"{detail} in frame {end}, where the series breaks off. Give all the frames")
        )
    return verdicts


def _beats(sizes: Array) -> bool:
    return bool(np.nanmin(sizes) < (1 - _LEAST_STROKE) * np.nanmax(sizes))


def _listed(numbers: Array) -> str:
    return ", ".join(map(str, numbers))
