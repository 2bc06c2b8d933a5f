"""Images and points in; moved data, displacement fields and meshes out."""

from typing import TYPE_CHECKING

import lazy_loader

from regcore import Entry

ENTRIES = [
    Entry(
        "reader", "nifti", f"{__name__}.nifti:NiftiReader", "NIfTI or .hdr/.img, with FSL .bval and .bvec beside it."
    ),
    Entry("reader", "nrrd", f"{__name__}.nrrd_image:NrrdReader", "NRRD images, sequences and diffusion series."),
    Entry("reader", "metaimage", f"{__name__}.metaimage:MetaImageReader", "MetaImage, .mha or .mhd."),
    Entry("reader", "frames", f"{__name__}.frames:FrameFolder", "A folder with one image file a frame or a slice."),
    Entry("command", "apply", f"{__name__}.commands:apply", "Move points, an image or labels with a result."),
    Entry("command", "export", f"{__name__}.commands:export", "Write displacement fields or meshes for viewers."),
]

if TYPE_CHECKING:
    from regcore_standard.formats.fields import export_fields as export_fields
    from regcore_standard.formats.move_image import apply_image as apply_image
    from regcore_standard.formats.move_points import apply_points as apply_points
    from regcore_standard.formats.points import Points as Points, read_points as read_points
    from regcore_standard.formats.wall_meshes import export_meshes as export_meshes
else:  # on first use, so that listing the entries imports no torch
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "fields": ["export_fields"],
            "move_image": ["apply_image"],
            "move_points": ["apply_points"],
            "points": ["Points", "read_points"],
            "wall_meshes": ["export_meshes"],
        },
    )
