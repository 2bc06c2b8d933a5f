"""The command that runs a cohort."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import regcore
from regcore.cli import options


def batch(
    spec: options.SpecName,
    cohort: Annotated[Path, typer.Argument(metavar="COHORT.csv", help="Columns: id, input, [labels], [reference].")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a result folder for each subject, and the table.")],
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Local processes.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", min=1, help="CPU threads for each subject.")] = None,
    labels: options.LabelsFile = None,
    segments: options.SegmentsFile = None,
    reference: options.Reference = None,
    settings: options.Settings = None,
    series: options.DicomSeries = None,
    sequence: options.DicomSequence = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Run every subject again.")] = False,
) -> None:
    """Run a cohort, and make one table of it.

    Giving the command again runs only the subjects that are missing, failed or changed.
    """
    outcomes = regcore.run_batch(
        spec,
        cohort,
        out=out,
        scheduler=scheduler,
        workers=workers,
        threads=threads,
        labels=labels,
        segments=segments,
        reference=reference,
        overrides=options.overrides(settings, series, sequence),
        seed=seed,
        device=device,
        overwrite=overwrite,
        progress=sys.stderr.isatty(),
    )
    failed = {name: outcome for name, outcome in outcomes.items() if not outcome.ok}
    for name, outcome in failed.items():
        typer.echo(f"{name} failed: {outcome.reason}", err=True)
    reused = sum(outcome.reused for outcome in outcomes.values())
    typer.echo(f"{len(outcomes) - len(failed)} ok ({reused} already done), {len(failed)} failed")
    typer.echo(f"Table: {out / 'results.csv'}\nReport: {out / 'cohort.html'}")
    raise typer.Exit(1 if failed else 0)
