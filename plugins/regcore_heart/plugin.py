"""What this package offers to the registry."""

from regcore import Entry, hookimpl
from regcore_heart import labels, segmentation, structures


@hookimpl
def regcore_entries() -> list[Entry]:
    bullseyes = "regcore_heart.cohort_figures:MeanBullseyes"
    return [
        *labels.ENTRIES,
        *segmentation.ENTRIES,
        *structures.ENTRIES,
        Entry("cohort-figure", "bullseyes", bullseyes, "Each group's mean in the AHA's segments."),
    ]
