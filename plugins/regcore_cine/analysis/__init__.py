"""Strain, twist and volumes of the left ventricle from its tracked motion."""

from regcore import Entry

ENTRIES = [
    Entry("analysis", "strain", f"{__name__}.strain:Strain", "Strain, twist and volumes of the left ventricle."),
]
