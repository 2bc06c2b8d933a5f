"""The commands that run a cohort and tabulate it."""

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regcore import InputError, parse_settings
from regcore.cli import options
from regcore_cohort import collecting
from regcore_cohort.driver import run_batch
from regcore_cohort.job import SubjectStatus
from regcore_cohort.key import key_of

_MOST_FAILURES_SHOWN = 20

BatchFolder = Annotated[Path, Argument(metavar="DIR", help="A batch's --out, or any folder of results.")]
LabelsFile = Annotated[Path | None, Option(metavar="FILE", help="Labels or a mesh of the reference frame.")]
SegmentsFile = Annotated[Path | None, Option(metavar="FILE", help="A map of numbered regions to report by.")]
ColumnsFile = Annotated[Path | None, Option(metavar="FILE", help="A table with id and further columns of your own.")]
GroupColumn = Annotated[str | None, Option(metavar="COLUMN", help="Compare the groups that this column names.")]
ControlGroup = Annotated[
    str | None, Option(metavar="GROUP", help="What the other groups are compared with; by default the first.")
]
Readings = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=MEASURE", help="Compare a column of your readings with a measure; may be repeated."),
]
KeptColumns = Annotated[
    list[str] | None,
    Option(
        "--keep-column", metavar="NAME", help="A column that identifies nobody, though it looks so; may be repeated."
    ),
]
NewImages = Annotated[
    list[str] | None,
    Option(metavar="ID", help="This subject's new images are of the same person; may be repeated."),
]
ShownMeasures = Annotated[
    list[str] | None,
    Option(metavar="LIST", help="The measures that the page and the figures show, with wildcards."),
]
FigureFormats = Annotated[
    list[str] | None,
    Option("--format", metavar="svg|pdf|png", help="Of the files in figures/; may be repeated. By default svg."),
]


@options.with_shortcuts
def batch(
    spec: options.SpecName,
    cohort: Annotated[
        Path, Argument(metavar="COHORT", help="A table with id and input, or a folder with one for each subject.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a result folder for each subject, and the tables.")],
    input: Annotated[str | None, Option(metavar="PATTERN", help="The images within each subject's folder.")] = None,
    folder_ids: Annotated[
        bool, Option("--folder-ids", help="Take the folders' names as ids, which all outputs show.")
    ] = False,
    new_images: NewImages = None,
    columns: ColumnsFile = None,
    keep_columns: KeptColumns = None,
    group: GroupColumn = None,
    control: ControlGroup = None,
    agreement: Readings = None,
    measures: ShownMeasures = None,
    formats: FigureFormats = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A running Dask scheduler.")] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Local processes.")] = None,
    threads: Annotated[int | None, Option(metavar="N", min=1, help="CPU threads for each subject.")] = None,
    labels: LabelsFile = None,
    segments: SegmentsFile = None,
    reference: options.Reference = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Run every subject again.")] = False,
    discard_edits: options.DiscardEdits = False,
) -> None:
    """Run a cohort, and make its tables and figures.

    Giving the command again runs only the subjects that are missing, failed or changed. For a folder of subjects,
    --labels and --segments are patterns within each subject's folder, as --input is.
    """
    statuses = run_batch(
        spec,
        cohort,
        out=out,
        input=input,
        folder_ids=folder_ids,
        new_images=new_images or (),
        columns=columns,
        keep_columns=keep_columns or None,
        group=group,
        control=control,
        agreement=_pairs(agreement),
        measures=measures or None,
        formats=formats or None,
        scheduler=scheduler,
        workers=workers,
        threads=threads,
        labels=labels,
        segments=segments,
        reference=reference,
        overrides=parse_settings(settings),
        seed=seed,
        device=device,
        overwrite=overwrite,
        discard_edits=discard_edits,
        progress=sys.stderr.isatty(),
    )
    failed = [f"{name} failed: {own.reason}" for name, own in statuses.items() if own.status == "failed"]
    for line in failed[:_MOST_FAILURES_SHOWN]:
        typer.echo(line, err=True)
    _print_counts(statuses, out, f" ({sum(own.reused for own in statuses.values())} already done)")
    if cohort.is_dir() and not folder_ids:
        typer.echo(f"Which id is which folder (keep it private): {key_of(out)}")
    raise typer.Exit(1 if failed else 0)


def collect(
    folder: BatchFolder,
    new_images: NewImages = None,
    columns: ColumnsFile = None,
    keep_columns: KeptColumns = None,
    group: GroupColumn = None,
    control: ControlGroup = None,
    agreement: Readings = None,
    measures: ShownMeasures = None,
    formats: FigureFormats = None,
) -> None:
    """Make a cohort's tables and figures again, running no subject.

    Each option is remembered until it is given again; an empty one, such as --group '', forgets it.
    """
    statuses = collecting.collect(
        folder,
        new_images=new_images or (),
        columns=columns,
        keep_columns=keep_columns or None,
        group=group,
        control=control,
        agreement=_pairs(agreement),
        measures=measures or None,
        formats=formats or None,
    )
    _print_counts(statuses, folder)


def exclude(
    folder: BatchFolder,
    ids: Annotated[list[str], Argument(metavar="ID", help="One subject or more.")],
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why; the tables record it.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take them back in.")] = False,
) -> None:
    """Leave subjects out of a cohort's tables and figures."""
    if undo == (reason is not None):
        raise InputError("give either --reason TEXT, to exclude, or --undo")
    _print_counts(collecting.exclude(folder, *ids, reason=reason), folder)


def _pairs(texts: list[str] | None) -> dict[str, str] | None:
    pairs = {}
    for text in filter(None, texts or ()):
        column, _, measure = (part.strip() for part in text.rpartition("="))
        if not column or not measure:
            raise InputError(f"--agreement takes COLUMN=MEASURE, with a measure's name in results.csv, not {text!r}")
        pairs[column] = measure
    return pairs if texts else None


def _print_counts(statuses: Mapping[str, SubjectStatus], out: Path, of_ok: str = "") -> None:
    found = Counter(own.status for own in statuses.values())
    flagged = sum(bool(own.flags) for own in statuses.values())
    others = "".join(f", {found[status]} {status}" for status in ("pending", "excluded") if found[status])
    typer.echo(f"{found['ok']} ok{of_ok}, {found['failed']} failed{others}" + f"; {flagged} flagged" * bool(flagged))
    typer.echo(f"Table: {out / 'results.csv'}\nReport: {out / 'cohort.html'}\nReview: {out / 'review.html'}")
