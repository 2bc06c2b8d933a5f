"""The `inspect` and `convert` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from regcore import parse

from .conversion import convert
from .inspection import inspect
from .reader import DicomReader

DicomFolder = Annotated[Path, Argument(metavar="FOLDER", help="A folder of DICOM files, or one file.")]


def inspect_command(folder: DicomFolder) -> None:
    """List the scans in a DICOM folder, which one is read by default, and any faults."""
    echo(inspect(folder))


def convert_command(
    folder: DicomFolder,
    out: Annotated[Path, Option(metavar="FILE.nii.gz", help="The NIfTI file to write.")],
    series: Annotated[str, Option(metavar="KEY", help="The scan, as `regcore inspect` lists it.")] = "",
    content: Annotated[str, Option(metavar="cine|diffusion|mapping", help="What to look for in a study.")] = "auto",
    sequence: Annotated[
        str, Option(metavar="steam|spin-echo", help="The diffusion sequence, where DICOM does not show it.")
    ] = "auto",
    spoiler: Annotated[
        float | None, Option(metavar="B", help="STEAM's true weighting at the nominal b = 0, in s/mm².")
    ] = None,
    assumed_rr: Annotated[
        float | None, Option(metavar="MS", help="The R–R interval that STEAM's nominal b-values assume.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE and its .json, .bval and .bvec.")] = False,
) -> None:
    """Write a DICOM scan as NIfTI, with FILE.bval and FILE.bvec for diffusion."""
    options: dict[str, str | float] = {"series": series, "content": content, "sequence": sequence}
    steam = {"spoiler_s_mm2": spoiler, "assumed_rr_ms": assumed_rr}
    options |= {name: value for name, value in steam.items() if value is not None}
    written = convert(folder, out, parse(DicomReader, options, "the command"), overwrite=overwrite)
    tables = ", with its .bval and .bvec" if "bvalue" in written.facts else ", with the times in its .json"
    echo("\n".join([*written.notes, f"Wrote {out}{tables if written.facts else ''}."]))
