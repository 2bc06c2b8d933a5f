"""DICOM input: the `dicom` reader, and the `inspect` and `convert` commands."""

from regcore import Entry

ENTRIES = [
    Entry("reader", "dicom", f"{__name__}.reader:DicomReader", "Cine, diffusion, mapping or a volume from DICOM files"),
    Entry("command", "inspect", f"{__name__}.commands:inspect_command", "List the scans in a DICOM folder."),
    Entry("command", "convert", f"{__name__}.commands:convert_command", "Write a DICOM scan as NIfTI."),
    Entry("shortcut", "series", "readers.dicom.series", "The DICOM series to read, as `regcore inspect` lists it."),
    Entry("shortcut", "sequence", "readers.dicom.sequence", "steam or spin-echo, where DICOM does not show it."),
]
