"""Priors on the transform."""

from regcore import Entry

ENTRIES = [
    Entry(
        "regularizer",
        "neo-hookean",
        f"{__name__}.neo_hookean:NeoHookean",
        "Elastic energy that keeps a labelled structure's volume.",
    ),
    Entry("regularizer", "bending", f"{__name__}.bending:Bending", "Squared second derivatives."),
    Entry("regularizer", "velocity-l2", f"{__name__}.velocity_l2:VelocityL2", "Squared length of the velocity."),
    Entry(
        "regularizer",
        "incompressibility",
        f"{__name__}.incompressibility:Incompressibility",
        "Change of volume in a labelled structure.",
    ),
    Entry(
        "regularizer",
        "fold-barrier",
        f"{__name__}.fold_barrier:FoldBarrier",
        "Keeps the Jacobian determinant above zero.",
    ),
]
