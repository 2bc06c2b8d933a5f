"""The long-axis views of a cine study. docs/concepts/cine-study.md explains the method."""

from regcore import Entry

ENTRIES = [
    Entry("arranger", "cine-views", f"{__name__}.arranger:CineViews", "A short-axis stack and its long-axis views.")
]
