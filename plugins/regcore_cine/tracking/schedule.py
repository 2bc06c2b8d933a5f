"""The levels of a fit, coarse to fine. Lengths are millimetres."""

import attrs


@attrs.frozen(kw_only=True)
class FitLevel:
    blur_mm: float
    gap_mm: float
    """Between the points that are matched."""
    shortest_wave_mm: float = 0.0
    """Of the motion; 0 is all that the splines can hold."""
    extra_modes: int = 0
    frames: int = 10
    """The most frames that are matched, unless there are more modes. The others follow through the temporal basis."""
    bending: float = 1.0
    stiffness: float = 1.0
    shapes: float = 0.6
    effort: float = 1.5
    """These four multiply the solver's options for bending within slices, regularizers, segmentations and steps."""
    to_reference: float = 1.0
    to_neighbours: float = 0.0
    """The weights of matching each frame to the reference, and to the frames before and after it."""
    peaks: bool = False
    """Whether spare frames are those that have moved most, rather than an even spread."""
    keeps_descent: bool = False
    """Whether the motion through the slices stays as earlier levels found it."""
    one_descent: bool = True
    """Whether that motion is kept to the first mode, as the images cannot give it a timing of its own."""


STACK = (
    FitLevel(blur_mm=4, gap_mm=5, shortest_wave_mm=36, extra_modes=2, stiffness=0.2, bending=6, effort=2),
    FitLevel(blur_mm=3, gap_mm=5, shortest_wave_mm=30, frames=8, peaks=True, stiffness=0.2, bending=6),
    FitLevel(blur_mm=2, gap_mm=4, shortest_wave_mm=24, frames=8, peaks=True, stiffness=0.4, bending=6, effort=1),
    FitLevel(blur_mm=1, gap_mm=2.5, frames=9, bending=1.2, keeps_descent=True),
)
# An outline is not quite tissue: as the cavity empties, packed trabeculae join the wall. So a segmenter's outlines
# only guide the last level, while those that the user has drawn or confirmed are followed closely.
STACK_GUIDED = (*STACK[:-1], attrs.evolve(STACK[-1], shapes=0.5, stiffness=1.5, bending=4))
STACK_CONFIRMED = (*STACK[:-1], attrs.evolve(STACK[-1], shapes=2.6, stiffness=1.9))
STUDY = (
    FitLevel(blur_mm=4, gap_mm=5, shortest_wave_mm=36, extra_modes=2, stiffness=0.2, bending=6, one_descent=False),
    FitLevel(
        blur_mm=2,
        gap_mm=4,
        shortest_wave_mm=24,
        frames=8,
        peaks=True,
        stiffness=0.4,
        bending=6,
        effort=1,
        one_descent=False,
    ),
    FitLevel(blur_mm=1, gap_mm=2.5, frames=9, bending=1.2, shapes=1, one_descent=False),
)
"""For a stack with long-axis views, which show the descent, so that fewer steps find it."""
SLICE = (
    FitLevel(
        blur_mm=3, gap_mm=3, shortest_wave_mm=36, extra_modes=3, frames=32, bending=15, to_reference=0, to_neighbours=4
    ),
    FitLevel(
        blur_mm=2, gap_mm=3, shortest_wave_mm=30, extra_modes=1, frames=32, bending=15, to_reference=0, to_neighbours=4
    ),
    FitLevel(blur_mm=1.5, gap_mm=3, shortest_wave_mm=24, frames=16, bending=10, to_reference=0.2, to_neighbours=4),
    FitLevel(blur_mm=1, gap_mm=2, frames=12, bending=4, to_reference=0.4, to_neighbours=3),
)
