"""Commands that register and measure."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import regcore
from regcore.cli import options
from regcore.errors import InputError
from regcore.results.folder import check_destination
from regcore.specs.registry import DISTRIBUTION, registry


def demo(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="One of `regcore list demo`.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default regcore-demo-NAME.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    discard_edits: options.DiscardEdits = False,
) -> None:
    """Run a pipeline on simulated images, with no download."""
    name = name or next((entry.name for entry in registry().entries("demo") if entry.package == DISTRIBUTION), "")
    out = out or Path(f"regcore-demo-{name}")
    check_destination(out, overwrite)
    example = registry().load("demo", name)().example()
    given = {"reference": example.series.reference, "overwrite": overwrite, "discard_edits": discard_edits}
    _run(example.spec, [example.series], out, seed, device, threads, given)


def run(
    spec: options.SpecName,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="A series, a scanner's folder, or one file for each frame.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The result folder.")],
    labels: options.LabelsFiles = None,
    segments: options.SegmentsFiles = None,
    reference: options.Reference = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    discard_edits: options.DiscardEdits = False,
) -> None:
    """Register and analyse a series or a study."""
    _require(*inputs)
    check_destination(out.expanduser(), overwrite)
    given: dict[str, Any] = {"labels": _drawings(labels), "segments": _drawings(segments), "reference": reference}
    given |= {"overrides": options.overrides(settings)}
    _run(spec, inputs, out, seed, device, threads, given | {"overwrite": overwrite, "discard_edits": discard_edits})


def _run(
    spec: str, inputs: list[Any], out: Path, seed: int, device: str, threads: int | None, given: dict[str, Any]
) -> None:
    result = regcore.run(
        spec, *inputs, out=out, seed=seed, device=device, threads=threads, progress=sys.stderr.isatty(), **given
    )
    _print_summary(result.summary, out)


def _require(*paths: Path) -> None:
    """A slip in a path is told before the seconds that torch takes to load."""
    for path in paths:
        if not path.expanduser().exists():
            raise InputError(f"{path} does not exist")


def _drawings(files: list[Path] | None) -> list[Path | dict[str, Path]] | None:
    """Each FILE or NAME=FILE as `regcore.run` takes it."""
    drawings: list[Path | dict[str, Path]] = []
    for file in files or ():
        name, _, rest = str(file).partition("=")
        named = rest and not file.expanduser().exists()
        _require(Path(rest) if named else file)
        drawings.append({name: Path(rest)} if named else file)
    return drawings or None


def analyze(
    folder: options.ResultFolder,
    labels: options.LabelsFiles = None,
    segments: options.SegmentsFiles = None,
    settings: options.Settings = None,
    threads: options.Threads = None,
) -> None:
    """Measure a result again without registering again."""
    _require(folder)
    result = regcore.analyze(
        folder,
        labels=_drawings(labels),
        segments=_drawings(segments),
        overrides=options.overrides(settings),
        threads=threads,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result.summary, folder)


def figures(
    folder: options.ResultFolder,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default `figures` in the result.")] = None,
    formats: Annotated[str, typer.Option("--format", metavar="LIST", help="Any of these.")] = "svg,pdf,png",
) -> None:
    """Save a report's figures for a paper, and its films as GIF."""
    _require(folder)
    for path in regcore.Result(folder).save_figures(out, [formats]):
        typer.echo(path)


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
