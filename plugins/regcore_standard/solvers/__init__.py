"""Solvers for any kind of image."""

from regcore import Entry

ENTRIES = [
    Entry("solver", "optimiser", f"{__name__}.optimiser:Optimiser", "Fit any model to any loss by gradient descent."),
    Entry("solver", "per-slice", f"{__name__}.per_slice:PerSlice", "Run stages on each slice of a stack by itself."),
    Entry("solver", "rigid-search", f"{__name__}.rigid_search:RigidSearch", "Find a rough rigid pose from any start."),
]
