"""Tracking the heart through a cine series. docs/concepts/cine-method.md explains the method."""

from regcore import Entry

ENTRIES = [
    Entry("solver", "cine-tracker", f"{__name__}.solver:CineTracker", "Tracks the heart through all frames at once."),
    Entry(
        "model",
        "motion-modes",
        f"{__name__}.modes:MotionModes",
        "A few spline fields, each with its function of time.",
    ),
    Entry("model", "breath-hold-modes", f"{__name__}.breath_holds:BreathHoldModes", "A study's motion in one series."),
    Entry("model", "from-end-diastole", f"{__name__}.rebased:FromEndDiastole", "A motion for another reference frame."),
    Entry("regularizer", "wall-shear", f"{__name__}.wall_terms:WallShear", "Shear across the ventricle's wall."),
    Entry("regularizer", "even-stretch", f"{__name__}.wall_terms:EvenStretch", "Uneven stretch along a slice's wall."),
]
