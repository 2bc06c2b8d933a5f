"""`regcore apply` and `regcore export`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import regcore
from regcore import InputError

ResultFolder = Annotated[Path, Argument(metavar="DIR", help="A result folder.")]
SeriesName = Annotated[str | None, Option(metavar="NAME", help="A series of a study; by default the main one.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads; by default one for each core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing files, but never an input.")]


def apply(
    folder: ResultFolder,
    out: Annotated[Path, Option(metavar="FILE", help=".csv for points; .nii.gz, .nii or .nrrd for an image.")],
    points: Annotated[Path | None, Option(metavar="FILE", help="Points as CSV, .fcsv or .mrk.json.")] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="An image or labels, on any grid.")] = None,
    frame: Annotated[int | None, Option(metavar="N", help="One frame, counted from 0; by default all.")] = None,
    to_frame: Annotated[bool, Option("--to-frame", help="From the reference into the frame.")] = False,
    to_reference: Annotated[bool, Option("--to-reference", help="From the frame to the reference.")] = False,
    nearest: Annotated[
        bool | None, Option("--nearest/--linear", help="By default nearest for labels, and otherwise linear.")
    ] = None,
    series: SeriesName = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Move points, an image or labels with a result.

    Unless told otherwise, points go from the reference into every frame, and images from a frame to the reference.
    """
    if (points is None) == (image is None):
        raise InputError("give either --points or --image")
    if to_frame and to_reference:
        raise InputError("give only one of --to-frame and --to-reference")
    if points is not None and frame is not None and not (to_frame or to_reference):
        raise InputError(
            f"say which way the points go: --to-frame moves reference points into frame {frame}, "
            f"and --to-reference brings points of frame {frame} back"
        )
    from regcore_standard.formats import apply_image, apply_points, outputs  # late, so that --help needs no torch

    result = outputs.open_result(folder, series)
    with regcore.running(device="cpu", threads=threads):
        if points is not None:
            notes = apply_points(result, points, out, frame=frame, to_reference=to_reference, overwrite=overwrite).notes
        else:
            notes = apply_image(
                result,
                image,
                out,
                frame=frame,
                to_frame=to_frame,
                interpolation="auto" if nearest is None else "nearest" if nearest else "linear",
                overwrite=overwrite,
                progress=sys.stderr.isatty(),
            ).notes
    _tell(notes, str(out))


def export(
    folder: ResultFolder,
    fields: Annotated[
        Path | None, Option(metavar="FOLDER", help="Displacement fields that resample each frame onto the reference.")
    ] = None,
    inverse_fields: Annotated[
        Path | None, Option(metavar="FOLDER", help="Displacement fields that resample the reference into each frame.")
    ] = None,
    meshes: Annotated[
        Path | None, Option(metavar="FOLDER", help="The wall in each frame with strain and J, and wall.pvd.")
    ] = None,
    nrrd: Annotated[bool, Option("--nrrd", help="Write fields as NRRD, as is always done for one slice.")] = False,
    series: SeriesName = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Write displacement fields for ITK, ANTs and 3D Slicer, or meshes for ParaView: one file a frame."""
    wanted = {inverse: path for inverse, path in {False: fields, True: inverse_fields}.items() if path is not None}
    if not wanted and meshes is None:
        raise InputError("say what to write: --fields FOLDER, --inverse-fields FOLDER or --meshes FOLDER")
    from regcore_standard.formats import export_meshes, outputs  # late, so that --help needs no torch
    from regcore_standard.formats.fields import export_fields, field_files  # late, so that --help needs no torch

    result = outputs.open_result(folder, series)
    for inverse, path in wanted.items():
        outputs.check_outputs(field_files(result, path, inverse=inverse, nrrd=nrrd), result, overwrite)
    with regcore.running(device="cpu", threads=threads):
        if meshes is not None:  # first, because it alone can still refuse
            done = export_meshes(result, meshes, overwrite=overwrite, progress=sys.stderr.isatty())
            _tell(done.notes, f"{result.frame_count} meshes; open {done.files[-1]} in ParaView")
        for inverse, path in wanted.items():
            done = export_fields(
                result, path, inverse=inverse, nrrd=nrrd, overwrite=overwrite, progress=sys.stderr.isatty()
            )
            _tell(done.notes, f"{done.files[0]} to {done.files[-1].name}")


def _tell(notes: Iterable[str], written: str) -> None:
    for note in notes:
        echo(f"note: {note}")
    echo(f"Wrote {written}")
