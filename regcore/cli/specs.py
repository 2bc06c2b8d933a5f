"""Commands that look at specs."""

import json
from typing import Annotated

import typer

from regcore.cli.options import Settings, SpecName
from regcore.specs.schema import json_schema, reference_markdown
from regcore.specs.spec import load_pipeline, load_spec
from regcore.specs.toml import parse_settings


def show(spec: SpecName, settings: Settings = None) -> None:
    """Print a spec with every default spelt out."""
    typer.echo(load_spec(spec, parse_settings(settings)).to_toml(), nl=False)


def validate(spec: SpecName, settings: Settings = None) -> None:
    """Check a spec, and name all its faults."""
    load_pipeline(spec, parse_settings(settings))
    typer.echo(f"{spec} is valid")


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the component reference instead.")] = False,
) -> None:
    """Print the JSON Schema of specs, for an editor."""
    typer.echo(reference_markdown() if markdown else json.dumps(json_schema(), indent=1) + "\n", nl=False)
