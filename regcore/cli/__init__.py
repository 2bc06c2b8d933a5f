"""The `regcore` program. A command is imported only when it is chosen, so that `--help` and `list` are quick."""

import gc
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from regcore.errors import InputError, RegcoreError, suggest
from regcore.specs.registry import DISTRIBUTION, Entry, registry

_OBJECTS_PER_COLLECTION = 50_000
_COMMANDS = [
    Entry("command", "demo", "regcore.cli.commands:demo", "Run a pipeline on simulated images, with no download."),
    Entry("command", "run", "regcore.cli.commands:run", "Register and analyse a series or a study."),
    Entry("command", "analyze", "regcore.cli.commands:analyze", "Measure a result again without registering again."),
    Entry("command", "list", "regcore.cli:list_entries", "List the installed presets and components."),
    Entry("command", "show", "regcore.cli.commands:show", "Print a spec with every default spelt out."),
    Entry("command", "validate", "regcore.cli.commands:validate", "Check a spec, and name all its faults."),
]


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


def _version(asked: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if asked:
        typer.echo(f"regcore {metadata.version(DISTRIBUTION)}")
        raise typer.Exit


def _application(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        help="Image registration and its analysis. For research, not diagnosis. Start with: regcore demo",
        callback=_version,
        invoke_without_command=True,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    own = {entry.name: entry for entry in _COMMANDS}
    for entry in [*_COMMANDS, *(entry for entry in registry().entries("command") if entry.name not in own)]:
        declare = app.command(entry.name, short_help=entry.summary)
        if entry.name != chosen:
            declare(lambda: None)
        else:
            declare(pkgutil.resolve_name(entry.target) if entry.name in own else registry().load("command", entry.name))
    return app


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, such as `["validate", "cine"]`, in this process, and return its exit status."""
    try:
        for problem in registry().problems:
            typer.echo(f"warning: {problem}", err=True)
        chosen = next((word for word in arguments if not word.startswith("-")), None)
        _application(chosen)(args=list(arguments), prog_name="regcore")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except (RegcoreError, OSError, MemoryError) as error:
        if os.environ.get("REGCORE_DEBUG"):
            raise
        typer.echo(f"error: {str(error) or 'out of memory'}", err=True)
        return 1
    return 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows-1252 console has no φ; in TOML, \u03c6 means the same
        sys.stdout.reconfigure(errors="backslashreplace")
    # Loading torch makes half a million lasting objects. Searching them for garbage, then and at exit, takes 0.6 s.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    status = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
