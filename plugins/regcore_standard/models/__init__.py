"""Families of transforms."""

from regcore import Entry

ENTRIES = [
    Entry("model", "translation", f"{__name__}.linear:Translation", "One shift for each frame."),
    Entry("model", "rigid", f"{__name__}.linear:Rigid", "A rotation and a shift for each frame."),
    Entry("model", "affine", f"{__name__}.linear:Affine", "A matrix and a shift for each frame."),
    Entry("model", "bspline", f"{__name__}.spline:BSpline", "Cubic B-spline displacements on a lattice."),
    Entry(
        "model",
        "bspline-velocity",
        f"{__name__}.spline:BSplineVelocity",
        "The flow of a stationary cubic B-spline velocity, by scaling and squaring.",
    ),
    Entry("model", "mlp", f"{__name__}.network:MLP", "A tanh network of position and time."),
    Entry("model", "fourier-mlp", f"{__name__}.network:FourierMLP", "A tanh network of Fourier features and time."),
]
