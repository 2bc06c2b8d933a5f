"""Solvers for the motion between the diffusion frames of a slice."""

from regcore import Entry

ENTRIES = [
    Entry(
        "solver",
        "diffusion-groupwise",
        f"{__name__}.groupwise:DiffusionGroupwise",
        "All diffusion frames of a slice at once, against their own contrast model.",
    ),
    Entry("solver", "dft-shift", f"{__name__}.shift:DftShift", "Subpixel shifts of a slice by cross-correlation."),
]
