"""Finding the wall and the right ventricle in registered diffusion images."""

from regcore import Entry

ENTRIES = [
    Entry(
        "segmenter",
        "diffusion-unet",
        f"{__name__}.segmenter:DiffusionUNet",
        "Finds wall, cavity and right ventricle in registered short-axis diffusion images.",
    ),
]
