"""Simulated images with known motion: see `ring.ring`, `ventricle.Ventricle` and `study.CineStudy`."""

from regcore import Entry

ENTRIES = [
    Entry(
        "demo",
        "cine",
        "regcore_cine.phantoms.demo:CineDemo",
        "A simulated cine study: a short-axis stack and three long-axis views",
    )
]
