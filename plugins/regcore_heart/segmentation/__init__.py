"""Finding the ventricles in short-axis cine images."""

from regcore import Entry

ENTRIES = [
    Entry(
        "segmenter",
        "short-axis-unet",
        f"{__name__}.segmenter:ShortAxisUNet",
        "Finds cavity, wall and right ventricle in every frame of a short-axis cine.",
    ),
]
