"""Telling the heart's structures apart."""

from regcore import Entry

ENTRIES = [
    Entry(
        "labeller", "heart", f"{__name__}.labeller:Heart", "Names wall, cavity and right ventricle in any numbering."
    ),
]
