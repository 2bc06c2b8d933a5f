"""Images, labels, meshes and points in; moved data, displacement fields and meshes out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regcore import Entry

ENTRIES = [
    Entry(
        "reader", "nifti", f"{__name__}.nifti:NiftiReader", "NIfTI or .hdr/.img, with FSL .bval and .bvec beside it."
    ),
    Entry("reader", "nrrd", f"{__name__}.nrrd_image:NrrdReader", "NRRD images, sequences and diffusion series."),
    Entry("reader", "metaimage", f"{__name__}.metaimage:MetaImageReader", "MetaImage, .mha or .mhd."),
    Entry("reader", "frames", f"{__name__}.frames:FrameFolder", "A folder with one image file a frame."),
    Entry("label-reader", "slicer", f"{__name__}.nrrd_image:SegmentationReader", "3D Slicer's .seg.nrrd."),
    Entry("label-reader", "mesh", f"{__name__}.mesh_labels:MeshReader", "A mesh of the wall, with AHA segments."),
    Entry("command", "apply", f"{__name__}.commands:apply", "Move points, an image or labels with a result."),
    Entry("command", "export", f"{__name__}.commands:export", "Write displacement fields or meshes for viewers."),
]

if TYPE_CHECKING:
    from regcore_standard.formats.fields import export_fields as export_fields
    from regcore_standard.formats.move_image import apply_image as apply_image
    from regcore_standard.formats.move_points import apply_points as apply_points
    from regcore_standard.formats.points import Points as Points, read_points as read_points
    from regcore_standard.formats.wall_meshes import export_meshes as export_meshes
else:
    _MODULE_OF = {
        "apply_image": "move_image",
        "apply_points": "move_points",
        "export_fields": "fields",
        "export_meshes": "wall_meshes",
        "Points": "points",
        "read_points": "points",
    }

    def __getattr__(name: str) -> Any:  # so that listing the entries imports no torch
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
