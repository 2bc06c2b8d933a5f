"""DICOM input: the `dicom` reader, the `dicom-seg` label reader, and the `inspect` and `convert` commands."""

from regcore import Entry

_HERE = "regcore_standard.dicom"

ENTRIES = [
    Entry("reader", "dicom", f"{_HERE}.reader:DicomReader", "Cine, diffusion or a volume from DICOM files"),
    Entry("label-reader", "dicom-seg", f"{_HERE}.segmentation:SegReader", "A DICOM Segmentation (SEG) file."),
    Entry("command", "inspect", f"{_HERE}.commands:inspect_command", "List the scans in a DICOM folder."),
    Entry("command", "convert", f"{_HERE}.commands:convert_command", "Write a DICOM scan as NIfTI."),
    Entry("shortcut", "series", "readers.dicom.series", "The DICOM series to read, as `regcore inspect` lists it."),
    Entry("shortcut", "sequence", "readers.dicom.sequence", "steam or spin-echo, where DICOM does not show it."),
]
