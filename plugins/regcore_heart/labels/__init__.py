"""Files of the heart's labels that are more than an image: they name its structures, or outline its wall."""

from regcore import Entry

ENTRIES = [
    Entry("label-reader", "dicom-seg", f"{__name__}.dicom_seg:DicomSegReader", "A DICOM Segmentation (SEG) file."),
    Entry("label-reader", "mesh", f"{__name__}.mesh:MeshReader", "A mesh of the wall, with AHA segments."),
    Entry("label-reader", "slicer", f"{__name__}.slicer:SlicerReader", "3D Slicer's .seg.nrrd."),
]
