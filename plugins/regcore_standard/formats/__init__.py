"""Images, labels, meshes and points in; moved data, displacement fields and meshes out."""

from regcore import Entry

ENTRIES = [
    Entry("reader", "nifti", f"{__name__}.nifti:NiftiReader", "NIfTI, with FSL .bval and .bvec files beside it."),
    Entry("reader", "nrrd", f"{__name__}.nrrd_image:NrrdReader", "NRRD images, sequences and diffusion series."),
    Entry("reader", "frames", f"{__name__}.frames:FrameFolder", "A folder with one NIfTI or NRRD file a frame."),
    Entry("label-reader", "slicer", f"{__name__}.nrrd_image:SegmentationReader", "3D Slicer's .seg.nrrd."),
    Entry("label-reader", "mesh", f"{__name__}.mesh_labels:MeshReader", "A mesh of the wall, with AHA segments."),
    Entry("command", "apply", f"{__name__}.commands:apply", "Move points, an image or labels with a result."),
    Entry("command", "export", f"{__name__}.commands:export", "Write displacement fields or meshes for viewers."),
]
