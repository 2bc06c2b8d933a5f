"""Commands that look at plugins and specs."""

import json
from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from regcore.cli.options import Settings, SpecName, overrides
from regcore.errors import InputError, suggest
from regcore.specs.registry import DISTRIBUTION, registry


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"regcore {installed_version(DISTRIBUTION)}")
        raise typer.Exit


def version_option(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def list_entries(
    kind: Annotated[str | None, typer.Argument(metavar="KIND", help="Only this kind, such as preset.")] = None,
) -> None:
    """List the installed presets and components."""
    kinds = sorted({entry.kind for entry in registry().entries()}, key=lambda name: (name != "preset", name))
    if kind is not None and kind not in kinds:
        raise InputError(f"there is no kind {kind!r}; {suggest(kind, kinds)}")
    for shown in kinds if kind is None else [kind]:
        typer.secho(shown, bold=True)
        for entry in registry().entries(shown):
            owner = "" if entry.package == DISTRIBUTION else f" ({entry.package})"
            typer.echo(f"  {entry.name:<22} {entry.summary}{owner}")


def show(spec: SpecName, settings: Settings = None) -> None:
    """Print a spec with every default spelt out."""
    from regcore.specs.spec import load_spec

    typer.echo(load_spec(spec, overrides(settings)).to_toml(), nl=False)


def validate(spec: SpecName, settings: Settings = None) -> None:
    """Check a spec, and name all its faults."""
    from regcore.specs.spec import load_pipeline

    load_pipeline(spec, overrides(settings))
    typer.echo(f"{spec} is valid")


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the component reference instead.")] = False,
) -> None:
    """Print the JSON Schema of specs, for an editor."""
    from regcore.specs.schema import json_schema, reference_markdown

    typer.echo(reference_markdown() if markdown else json.dumps(json_schema(), indent=1) + "\n", nl=False)
