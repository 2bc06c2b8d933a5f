"""Whether what was found is one whole heart. The limits were set on the patients of `acdc/training`."""

from __future__ import annotations

import numpy as np

from regcore import Array, Series
from regcore_cine.analysis.criteria import EVERYTHING, Criterion, Measures, Verdict
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.corrections import drawn_frames, found_same_heart
from regcore_heart.likeness import CLEARLY_SHORTER, slice_distances, slice_order, thumbnails, unlikeness
from regcore_heart.ordering import CERTAINTY
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

# Of two limits, the first flags, and the second withholds too.
_SHORTEST, _SHORTEST_IF_CUT, _LONGEST = 0.6, 0.8, 1.9  # times the ventricle's width; 0.73 to 1.51 in training
_SHALLOWEST_CENTRE = 0.385, 0.365  # below the stack's basal face, in widths
_WIDE_RIGHT_VENTRICLE = 0.7  # of its largest area in any slice
_WIDEST_APEX = 0.6, 0.7  # of the cavity's largest area in any slice
_MOST_MISSING_MM = 12.0  # in an adult
_WIDEST_MM = 105.0, 115.0  # the widest in training is 96 mm
_MOST_STROKE_ML = 200.0  # and the greatest 139 mL
_LEAST_CERTAINTY = 0.79  # the least in training is 0.82
_BRIGHTEST_WALL = 0.62, 0.7  # against blood; the brightest in training is 0.57
_LEAST_MUSCLE_KEPT = 0.75  # at end-systole; the least in training is 0.95
_SAME_SLICE = 0.2  # of the usual step between slices; the least in training is 0.56
_MOST_FRAME_CHANGE = 1.4  # against the change from slice to slice; the most in training is 0.8

COVERAGE = Criterion(
    "coverage",
    "the stack lacks its base or apex. The ventricle has under three rings, or is shorter than "
    f"{_SHORTEST} of its width ({_SHORTEST_IF_CUT} if it reaches the basal slice); or that slice still holds both "
    f"ventricles at end-systole, with the left one's centre under {_SHALLOWEST_CENTRE[0]} widths below the top; or "
    f"the last apical slice has over {_WIDEST_APEX[0]:.0%} of the largest cavity. In a study, the base is missing if "
    f"the views show the mitral ring over {_MOST_MISSING_MM:g} mm beyond the stack",
    (Measures.VOLUMES, Measures.FRACTIONS, Measures.REGIONS),
)
HEART_SIZE = Criterion(
    "heart_size",
    f"the left ventricle is over {_WIDEST_MM[0]:g} mm wide, over {_LONGEST} times as long as wide, or ejects over "
    f"{_MOST_STROKE_ML:g} mL, as when the header's pixel size or slice spacing is wrong",
    (Measures.VOLUMES, Measures.LENGTHS),
)
OUTLINES = Criterion(
    "outlines",
    f"the images are too poor for the segmenter. Its certainty is under {_LEAST_CERTAINTY}, the wall is over "
    f"{_BRIGHTEST_WALL[0]:.0%} as bright as blood, under {_LEAST_MUSCLE_KEPT:.0%} of the muscle is found again at "
    "end-systole, or a slice within the ventricle has no cavity",
    (*EVERYTHING, Measures.LENGTHS),
)
SLICE_ORDER = Criterion(
    "slice_order",
    f"a slice is stored twice, another order makes neighbours more alike by over {CLEARLY_SHORTER} of a step, or the "
    f"images change over {_MOST_FRAME_CHANGE} times as much between frames as between slices, as if swapped",
    EVERYTHING,
)
CRITERIA = (COVERAGE, HEART_SIZE, OUTLINES, SLICE_ORDER)


class Stack:
    """The counted labels of one or more short-axis slices at end-diastole and end-systole."""

    def __init__(self, deformation: Deformation, series: Series) -> None:
        self.series, self.wall, self.beat = series, deformation.wall, deformation.beat
        self.phases, grid = [self.beat.end_diastole, self.beat.end_systole], series.grid
        self.sliced = abs(self.wall.normal @ grid.normal) > 0.9  # in short-axis slices
        self.gap_mm = 1 / float(np.linalg.norm(grid.inverse[grid.slice_axis, :3]))
        labels = self.beat.labels.complete[self.phases]
        self.right, self.muscle, self.cavity = ((labels == n).sum(axis=(2, 3)) for n in (RIGHT_VENTRICLE, WALL, CAVITY))

    def verdicts(self, valve: Array | None) -> list[Verdict]:
        """`valve` is the (F, 3) middle of the mitral ring, where long-axis views show it."""
        series, verdicts = self.series, list[Verdict]()
        if self.wall.view == "stack":
            verdicts += [self._coverage(valve), self._size()]
        elif (count := series.grid.shape[series.grid.slice_axis]) > 2 and not drawn_frames(series):
            detail = f"the ventricle is found in only one of the {count} slices. Look at the images, and draw it"
            verdicts.append(COVERAGE.flagged(detail))
        if CERTAINTY in series.facts and found_same_heart(series) and not self._drawn_afresh():
            verdicts.append(self._outlines())
        return verdicts + ([slice_order_of(series)] if self.sliced and series.grid.ndim == 3 else [])

    def _extent_mm(self) -> tuple[float, float]:
        """The ventricle's length and width."""
        rings = self.wall.outline[1]
        centres = rings.mean(axis=1, keepdims=True)
        length = np.ptp(centres @ self.wall.normal) * len(rings) / (len(rings) - 1)
        return float(length), float(2 * np.linalg.norm(rings - centres, axis=-1).mean(axis=1).max())

    def _coverage(self, valve: Array | None) -> Verdict:
        (length, width), rings, grid = self._extent_mm(), self.wall.centres, self.series.grid
        seen = f"the labels show {len(rings)} rings over {length:.0f} mm, in a ventricle {width:.0f} mm wide"
        remedy = "Give the whole stack"
        if length < _SHORTEST * width or len(rings) < 3:
            return COVERAGE.flagged(
                f"{seen}, and a whole one has three or more over {_SHORTEST} of its width. {remedy}, and check the "
                "pixel size and slice spacing in its header"
            )
        image = np.moveaxis(self.series.frames[self.phases[0]], grid.slice_axis, 0)
        (scanned,) = np.nonzero(np.ptp(image, axis=(1, 2)))
        apex, base = np.rint(grid.to_index(rings[[0, -1]])[:, grid.slice_axis]).astype(int)
        sizes = np.linalg.norm(np.diff(self.wall.outline[0], axis=1), axis=-1).sum(axis=1) ** 2
        if apex in scanned[[0, -1]] and (share := sizes[0] / sizes.max()) > _WIDEST_APEX[0]:
            return COVERAGE.flagged(
                f"the stack stops short of the apex: its last slice, {apex}, has {share:.0%} of the largest cavity, "
                f"and the limit is {_WIDEST_APEX[0]:.0%}. {remedy}",
                clearly=share > _WIDEST_APEX[1],
            )
        if base not in scanned[[0, -1]]:
            return COVERAGE.passed(seen)
        cut = "the stack stops short of the base"
        if valve is not None:
            missing = (valve[self.phases[0]] - rings[-1]) @ self.wall.axis - self.gap_mm / 2
            told = f"the long-axis views show the mitral ring {missing:.0f} mm beyond its last slice, {base}"
            if missing > (limit := _MOST_MISSING_MM * self.wall.scale):
                return COVERAGE.flagged(f"{cut}: {told}, and the limit is {limit:.0f} mm. {remedy}")
            return COVERAGE.passed(seen)
        if length < _SHORTEST_IF_CUT * width:
            return COVERAGE.flagged(f"{cut}: {seen}, where {_SHORTEST_IF_CUT} of the width is expected. {remedy}")
        areas = self.muscle[0] + self.cavity[0]
        depth = (areas @ np.abs(np.arange(len(areas)) - base) / max(areas.sum(), 1) + 0.5) * self.gap_mm / width
        stays = (
            self.sliced and self.cavity[1, base] and self.right[1, base] > _WIDE_RIGHT_VENTRICLE * self.right[1].max()
        )
        if stays and depth < _SHALLOWEST_CENTRE[0]:
            return COVERAGE.flagged(
                f"{cut}: its last slice, {base}, still holds both ventricles at end-systole, and the left one's centre "
                f"lies only {depth:.2f} of its width below the stack's top, where the limit is "
                f"{_SHALLOWEST_CENTRE[0]}. {remedy}",
                clearly=depth < _SHALLOWEST_CENTRE[1],
            )
        return COVERAGE.passed(seen)

    def _size(self) -> Verdict:
        (length, width), volumes = self._extent_mm(), self.beat.curves["cavity_volume_ml"][self.phases]
        stroke, spacing = volumes[0] - volumes[1], " × ".join(f"{size:.3g}" for size in self.series.grid.spacing)
        seen = f"the left ventricle is {width:.0f} mm wide and {length:.0f} mm long, and ejects {stroke:.3g} mL"
        impossible = width > _WIDEST_MM[1] or stroke > _MOST_STROKE_ML or length > _LONGEST * width
        if not impossible and width <= _WIDEST_MM[0]:
            return HEART_SIZE.passed(seen)
        return HEART_SIZE.flagged(
            f"{seen}, and the limits are a width of {_WIDEST_MM[0]:g} mm, {_LONGEST} widths of length and "
            f"{_MOST_STROKE_ML:g} mL. Check the pixel size and slice spacing, which the header gives as {spacing} mm",
            clearly=impossible,
        )

    def _drawn_afresh(self) -> bool:
        """Whether the user has drawn or corrected both phases, so that the volumes are not the segmenter's."""
        drawn, found = drawn_frames(self.series), self.series.segmentation
        assert found is not None
        return all(frame in drawn and not np.array_equal(drawn[frame], found.values[frame]) for frame in self.phases)

    def _outlines(self) -> Verdict:
        series, found = self.series, self.series.segmentation
        assert found is not None
        image, values = (own[self.phases[0]][found.box] for own in (series.frames, found.values))
        blood, muscle = (np.median(image[values == value]) - min(image.min(), 0) for value in (CAVITY, WALL))
        certainty, brightness = series.facts[CERTAINTY][0], muscle / max(blood, 1e-30)
        full, empty = (np.count_nonzero(found.values[frame][found.box] == WALL) for frame in self.phases)
        kept = int(empty) / max(int(full), 1)
        (held,) = np.nonzero(np.count_nonzero(values == CAVITY, axis=tuple(series.grid.slices_first[1:])))
        gaps = np.setdiff1d(np.arange(held[0], held[-1]), held)
        doubts = {
            f"the segmenter's certainty is {certainty:.2f}, and {_LEAST_CERTAINTY} is wanted": certainty
            < _LEAST_CERTAINTY,
            f"only {kept:.0%} of the muscle is found again at end-systole, and {_LEAST_MUSCLE_KEPT:.0%} is wanted": (
                kept < _LEAST_MUSCLE_KEPT
            ),
            f"no cavity is found in slice {', '.join(map(str, gaps))}, within the ventricle": bool(len(gaps)),
        }
        clearly = any(doubts.values()) or brightness > _BRIGHTEST_WALL[1]
        dim = f"the contrast is poor: the wall is {brightness:.0%} as bright as blood, and the limit is"
        doubts[f"{dim} {_BRIGHTEST_WALL[0]:.0%}"] = brightness > _BRIGHTEST_WALL[0]
        if not any(doubts.values()):
            return OUTLINES.passed(f"the segmenter's certainty is {certainty:.2f}")
        return OUTLINES.flagged(
            f"{'; '.join(doubt for doubt, holds in doubts.items() if holds)}. Look for wrap-around, noise or another "
            "artefact, and correct the outlines at end-diastole and end-systole with regcore analyze DIR --labels FILE",
            clearly=clearly,
        )


def slice_order_of(series: Series) -> Verdict:
    """Of any stack, with or without labels."""
    stacks = [frame.transpose(series.grid.slices_first) for frame in series.frames]
    steps = slice_distances(stacks).diagonal(1)
    usual, middle = float(np.median(steps)), [stack[None, len(stack) // 2] for stack in stacks]
    change = float(np.median(unlikeness(thumbnails(middle, 64)[:, 0]).diagonal(1)))
    if len(series) > 2 and change > _MOST_FRAME_CHANGE * usual > 0:
        return SLICE_ORDER.flagged(
            f"the images change {change / usual:.1f} times as much from frame to frame as from slice to slice, and the "
            f"limit is {_MOST_FRAME_CHANGE}, so slices and frames seem to be swapped. Store them as "
            "X × Y × slices × frames"
        )
    if (np.diff(order := slice_order(stacks)) != 1).any() and not _drawn_in_order(series, order):
        return SLICE_ORDER.flagged(
            f"the slices seem to be out of order: neighbours are more alike as {order.tolist()}. Convert the scan again"
        )
    shown = np.ptp(stacks[0], axis=(1, 2))[1:] > 0
    if series.segmentation and len(twice := np.flatnonzero((steps < _SAME_SLICE * usual) & shown)):
        return SLICE_ORDER.flagged(
            f"slices {twice[0]} and {twice[0] + 1} seem to be one slice, stored twice: they differ by "
            f"{steps[twice[0]] / usual:.0%} of the usual step, and the limit is {_SAME_SLICE:.0%}. Leave one out"
        )
    return SLICE_ORDER.passed("each slice is most like its neighbours")


def _drawn_in_order(series: Series, other: Array) -> bool:
    """Whether the labels taper more evenly as stored. Likeness alone misleads in images unlike a person's chest."""
    if series.segmentation is not None or (drawn := series.mask()) is None:
        return False
    areas = np.count_nonzero(drawn, axis=tuple(series.grid.slices_first[1:]))
    return bool(np.square(np.diff(areas)).sum() <= np.square(np.diff(areas[other])).sum())
