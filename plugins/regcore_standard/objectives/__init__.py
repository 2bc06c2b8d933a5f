"""What a fit minimises, and where it looks: losses, regularizers and samplers."""

from regcore import Entry

ENTRIES = [
    Entry("loss", "l1", f"{__name__}.differences:L1", "Mean absolute difference."),
    Entry("loss", "l2", f"{__name__}.differences:L2", "Mean squared difference."),
    Entry("loss", "huber", f"{__name__}.differences:Huber", "Squared for small differences, absolute for large ones."),
    Entry("loss", "lncc", f"{__name__}.lncc:LNCC", "Local normalised cross-correlation."),
    Entry("loss", "nmi", f"{__name__}.nmi:NMI", "Normalised mutual information with Parzen windows."),
    Entry(
        "regularizer",
        "neo-hookean",
        f"{__name__}.neo_hookean:NeoHookean",
        "Elastic energy that keeps a labelled structure's volume.",
    ),
    Entry("regularizer", "bending", f"{__name__}.bending:Bending", "Squared second derivatives."),
    Entry("regularizer", "velocity-l2", f"{__name__}.velocity:VelocityL2", "Squared length of the velocity."),
    Entry("sampler", "uniform", f"{__name__}.samplers:Uniform", "Random positions anywhere in the reference frame."),
    Entry("sampler", "near-labels", f"{__name__}.samplers:NearLabels", "Random positions in and round the labels."),
]
