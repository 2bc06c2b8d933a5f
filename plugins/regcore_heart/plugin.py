"""What this package offers to the registry."""

from regcore import Entry, hookimpl
from regcore_heart import segmentation, structures


@hookimpl
def regcore_entries() -> list[Entry]:
    return [*segmentation.ENTRIES, *structures.ENTRIES]
