"""Telling the heart's structures apart."""

from regcore import Entry

ENTRIES = [
    Entry(
        "labeller", "heart", f"{__name__}.labeller:Heart", "Names wall, cavity and right ventricle in any numbering."
    ),
]

RIGHT_VENTRICLE, WALL, CAVITY = 1, 2, 3
STRUCTURES = {"right_ventricle": RIGHT_VENTRICLE, "wall": WALL, "cavity": CAVITY}
"""How labels that regcore makes are numbered, which is as in ACDC. It is also the order of the networks' classes."""
