"""Images, labels, meshes and points in; moved data, displacement fields and meshes out."""

from regcore import Entry

ENTRIES = [
    Entry("reader", "nifti", f"{__name__}.nifti:NiftiReader", "NIfTI, with FSL .bval and .bvec files beside it."),
]
