"""What counts as a match."""

from regcore import Entry

ENTRIES = [
    Entry("loss", "l1", f"{__name__}.l1:L1", "Mean absolute difference."),
    Entry("loss", "l2", f"{__name__}.l2:L2", "Mean squared difference."),
    Entry("loss", "huber", f"{__name__}.huber:Huber", "Squared for small differences, absolute for large ones."),
    Entry("loss", "pseudo-huber", f"{__name__}.pseudo_huber:PseudoHuber", "Huber's loss with a smooth bend."),
    Entry("loss", "lncc", f"{__name__}.lncc:LNCC", "Local normalised cross-correlation."),
    Entry("loss", "nmi", f"{__name__}.nmi:NMI", "Normalised mutual information with Parzen windows."),
    Entry("loss", "low-rank", f"{__name__}.low_rank:LowRank", "Groupwise: a few images explain all frames."),
    Entry("loss", "sum", f"{__name__}.weighted_sum:WeightedSum", "Several losses, each with a weight."),
]
