"""Families of transforms."""

from regcore import Entry

ENTRIES = [
    Entry("model", "translation", f"{__name__}.families:Translation", "One shift for each frame."),
    Entry("model", "rigid", f"{__name__}.families:Rigid", "A rotation and a shift for each frame."),
    Entry("model", "affine", f"{__name__}.families:Affine", "A matrix and a shift for each frame."),
    Entry("model", "bspline", f"{__name__}.families:BSpline", "Cubic B-spline displacements on a lattice."),
    Entry(
        "model",
        "bspline-velocity",
        f"{__name__}.families:BSplineVelocity",
        "The flow of a stationary cubic B-spline velocity, by scaling and squaring.",
    ),
    Entry("model", "mlp", f"{__name__}.families:MLP", "A tanh network of position and time."),
    Entry("model", "fourier-mlp", f"{__name__}.families:FourierMLP", "A tanh network of Fourier features and time."),
]
