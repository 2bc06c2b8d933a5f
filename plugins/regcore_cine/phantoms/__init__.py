"""Simulated images with known motion: see `ring.ring` and `ventricle.Ventricle`."""

from regcore import Entry

ENTRIES = [
    Entry(
        "demo",
        "cine",
        "regcore_cine.phantoms.ventricle:CineDemo",
        "A simulated left ventricle that contracts, shortens and twists",
    )
]
