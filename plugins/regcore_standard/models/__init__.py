"""Families of transforms."""

from regcore import Entry

ENTRIES = [
    Entry("model", "translation", f"{__name__}.translation:Translation", "One shift for each frame."),
    Entry("model", "rigid", f"{__name__}.rigid:Rigid", "A rotation and a shift for each frame."),
    Entry("model", "affine", f"{__name__}.affine:Affine", "A matrix and a shift for each frame."),
    Entry("model", "bspline", f"{__name__}.bspline:BSpline", "Cubic B-spline displacements on a lattice."),
    Entry(
        "model",
        "bspline-velocity",
        f"{__name__}.bspline_velocity:BSplineVelocity",
        "The flow of a stationary cubic B-spline velocity, by scaling and squaring.",
    ),
    Entry("model", "mlp", f"{__name__}.mlp:MLP", "A tanh network of position and time."),
    Entry("model", "fourier-mlp", f"{__name__}.fourier_mlp:FourierMLP", "A tanh network of Fourier features and time."),
]

STEP_VOXELS = 0.25
"""How far a parameter in millimetres may move in one step, in voxels of the level."""
