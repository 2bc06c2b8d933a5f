"""Tracking the heart through a cine series. docs/concepts/cine-method.md explains the method."""

from regcore import Entry

ENTRIES = [
    Entry("solver", "cine-tracker", f"{__name__}.solver:CineTracker", "Tracks the heart through all frames at once."),
    Entry(
        "model",
        "motion-modes",
        f"{__name__}.models:MotionModes",
        "A few spline fields, each with its function of time.",
    ),
    Entry("model", "breath-hold-modes", f"{__name__}.models:BreathHoldModes", "A study's motion in one series."),
    Entry("regularizer", "wall-shear", f"{__name__}.wall_terms:WallShear", "Shear across the ventricle's wall."),
    Entry("regularizer", "even-stretch", f"{__name__}.wall_terms:EvenStretch", "Uneven stretch along a slice's wall."),
]
