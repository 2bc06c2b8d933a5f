"""From registered diffusion frames to tensors, angles, tables and the report."""

from regcore import Entry

ENTRIES = [
    Entry(
        "analysis",
        "diffusion",
        "regcore_dtcmr.analysis.diffusion:Diffusion",
        "Frame rejection, tensors, helix and sheet angles, and profiles across the wall",
    )
]
