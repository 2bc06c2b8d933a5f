"""The commands that register, measure and look at specs."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import regcore.pipeline
from regcore.cli import options
from regcore.data.study import Study
from regcore.results.edits import changes
from regcore.results.report import headline_of
from regcore.results.result import Result
from regcore.specs.registry import DISTRIBUTION, registry
from regcore.specs.spec import load_pipeline, load_spec
from regcore.specs.toml import parse_settings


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
    example = registry().load("demo", name)().example()
    result = regcore.pipeline.run(
        example.spec,
        example.series,
        out=out or Path(f"regcore-demo-{name}"),
        reference=Study.of(example.series).main_series.reference,
        overrides=example.overrides,
        seed=seed,
        device=device,
        threads=threads,
        overwrite=overwrite,
        discard_edits=discard_edits,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result)
    typer.echo(f"To look at it and correct it in your browser: regcore review {shlex.quote(str(result.folder))}")


@options.with_shortcuts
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
    result = regcore.pipeline.run(
        spec,
        *inputs,
        out=out,
        labels=_label_sources(labels),
        segments=_label_sources(segments),
        reference=reference,
        overrides=parse_settings(settings),
        seed=seed,
        device=device,
        threads=threads,
        overwrite=overwrite,
        discard_edits=discard_edits,
        progress=sys.stderr.isatty(),
    )
    _print_summary(result)


def analyze(
    folder: options.ResultFolder,
    labels: options.LabelsFiles = None,
    segments: options.SegmentsFiles = None,
    settings: options.Settings = None,
    threads: options.Threads = None,
) -> None:
    """Measure a result again without registering again."""
    before = Result(folder).summary
    result = regcore.pipeline.analyze(
        folder,
        labels=_label_sources(labels),
        segments=_label_sources(segments),
        overrides=parse_settings(settings),
        threads=threads,
        progress=sys.stderr.isatty(),
    )
    changed = [f"changed: {title}: {old} -> {new}" for title, old, new in changes(before, result.summary)]
    _print_summary(result, changed or ["No main measure or check has changed."])


def show(spec: options.SpecName, settings: options.Settings = None) -> None:
    """Print a spec with every default spelt out."""
    typer.echo(load_spec(spec, parse_settings(settings)).to_toml(), nl=False)


def validate(spec: options.SpecName, settings: options.Settings = None) -> None:
    """Check a spec, and name all its faults."""
    load_pipeline(spec, parse_settings(settings))
    typer.echo(f"{spec} is valid")


def _label_sources(files: list[Path] | None) -> list[Path | dict[str, Path]] | None:
    """Each FILE or NAME=FILE as `regcore.run` takes it."""
    sources: list[Path | dict[str, Path]] = []
    for file in files or ():
        name, _, rest = str(file).partition("=")
        sources.append({name: Path(rest)} if rest and not file.expanduser().exists() else file)
    return sources or None


def _print_summary(result: Result, closing: Sequence[str] = ()) -> None:
    for note in result.summary["notes"]:
        typer.echo(f"note: {note}")
    for title, value in headline_of(result.summary).items():
        typer.echo(f"{value:>9}  {title}" if len(value) <= 9 else f"{'':11}{title}: {value}")
    for check in result.summary["checks"]:
        if not check["passed"]:
            typer.secho(f"flagged: {check['name']}: {check['detail']}", fg="red")
    typer.echo("\n".join([*closing, f"Report: {result.folder / 'report.html'}"]))
