"""Where frames are compared."""

from regcore import Entry

ENTRIES = [
    Entry("sampler", "uniform", f"{__name__}.uniform:Uniform", "Random positions anywhere in the reference frame."),
    Entry("sampler", "near-labels", f"{__name__}.near_labels:NearLabels", "Random positions in and round the labels."),
    Entry("sampler", "central", f"{__name__}.central:Central", "Random positions, most of them near the middle."),
]
