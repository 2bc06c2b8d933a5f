"""Simulated cardiac diffusion slices with known motion and tensors: see `case.simulate`."""

from regcore import Entry

ENTRIES = [
    Entry(
        "demo",
        "dtcmr",
        "regcore_dtcmr.simulator.demo:DiffusionDemo",
        "A simulated cardiac diffusion slice with breathing and signal loss.",
    )
]
