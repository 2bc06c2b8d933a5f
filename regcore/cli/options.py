"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regcore.specs.toml import parse_settings

SpecName = Annotated[str, Argument(metavar="SPEC", help="A preset's name or a TOML file.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one key of the spec; may be repeated."),
]
LabelsFile = Annotated[Path | None, Option(metavar="FILE", help="Labels or a mesh of the reference frame.")]
SegmentsFile = Annotated[Path | None, Option(metavar="FILE", help="A map of AHA segments.")]
Reference = Annotated[int | None, Option(metavar="N", help="The reference frame, counted from 0.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed and threads give the same result on a CPU.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads; by default one for each core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
DicomSeries = Annotated[
    str | None, Option(metavar="KEY", help="The DICOM series to read, as `regcore inspect` lists it.")
]
DicomSequence = Annotated[
    str | None,
    Option(metavar="steam|spin-echo", help="The diffusion sequence, where DICOM does not show it."),
]


def overrides(settings: list[str] | None, series: str | None = None, sequence: str | None = None) -> dict[str, Any]:
    shortcuts = {"readers.dicom.series": series, "readers.dicom.sequence": sequence}
    return parse_settings(settings or ()) | {key: value for key, value in shortcuts.items() if value is not None}
