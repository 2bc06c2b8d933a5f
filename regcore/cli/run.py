"""Commands that register and measure."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import regcore
from regcore.cli import options
from regcore.results.folder import check_destination
from regcore.specs.registry import registry


def demo(
    name: Annotated[str, typer.Argument(metavar="NAME", help="cine or dtcmr.")] = "cine",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default regcore-demo-NAME.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a pipeline on a simulated heart, with no download."""
    out = out or Path(f"regcore-demo-{name}")
    check_destination(out, overwrite)
    example = registry().load("demo", name)().example()
    result = regcore.run(
        example.spec,
        example.series,
        out=out,
        reference=example.series.reference,
        seed=seed,
        device=device,
        threads=threads,
        overwrite=overwrite,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result.summary, out)


def run(
    spec: options.SpecName,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="A series, a DICOM folder, or one file for each frame.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The result folder.")],
    labels: options.LabelsFile = None,
    segments: options.SegmentsFile = None,
    reference: options.Reference = None,
    settings: options.Settings = None,
    series: options.DicomSeries = None,
    sequence: options.DicomSequence = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Register and analyse a series."""
    _import_nibabel_alone()
    result = regcore.run(
        spec,
        *inputs,
        out=out,
        labels=labels,
        segments=segments,
        reference=reference,
        overrides=options.overrides(settings, series, sequence),
        seed=seed,
        device=device,
        threads=threads,
        overwrite=overwrite,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result.summary, out)


def analyze(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    labels: options.LabelsFile = None,
    segments: options.SegmentsFile = None,
    settings: options.Settings = None,
    threads: options.Threads = None,
) -> None:
    """Measure a result again without registering again."""
    result = regcore.analyze(
        folder,
        labels=labels,
        segments=segments,
        overrides=options.overrides(settings),
        threads=threads,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result.summary, folder)


def _import_nibabel_alone() -> None:
    """nibabel imports pydicom, a tenth of a short run, for a header extension that regcore never reads."""
    if "pydicom" not in sys.modules:
        sys.modules["pydicom"] = None  # type: ignore[assignment]
        try:
            import nibabel  # noqa: F401
        finally:
            del sys.modules["pydicom"]


def _print_summary(summary: Mapping[str, Any], folder: Path) -> None:
    from regcore.results.report import headline_of

    for note in summary["notes"]:
        typer.echo(f"note: {note}")
    for title, value in headline_of(summary).items():
        typer.echo(f"{value:>9}  {title}")
    for check in summary["checks"]:
        if not check["passed"]:
            typer.secho(f"flagged: {check['name']}: {check['detail']}", fg="red")
    typer.echo(f"Report: {folder / 'report.html'}")
