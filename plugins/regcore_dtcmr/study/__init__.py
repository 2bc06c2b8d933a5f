"""The slices and cardiac phases of a diffusion examination."""

from regcore import Entry

ENTRIES = [
    Entry(
        "arranger",
        "diffusion-slices",
        "regcore_dtcmr.study.arranger:DiffusionSlices",
        "A series for each short-axis slice and cardiac phase of a diffusion scan",
    )
]
