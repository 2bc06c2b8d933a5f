"""The `regcore` program. Heavy modules load only inside the command that needs them."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

import typer

from regcore.cli import batch, run, specs
from regcore.cli.options import with_shortcuts
from regcore.errors import RegcoreError
from regcore.specs.registry import registry

_BUILT_IN: dict[str, Callable[..., None]] = {
    "demo": run.demo,
    "run": run.run,
    "analyze": run.analyze,
    "figures": run.figures,
    "batch": batch.batch,
    "collect": batch.collect,
    "exclude": batch.exclude,
    "list": specs.list_entries,
    "show": specs.show,
    "validate": specs.validate,
    "schema": specs.schema,
}


def _application(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        help="Image registration and its analysis. For research, not diagnosis. Start with: regcore demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(specs.version_option)
    for name, function in _BUILT_IN.items():
        app.command(name)(with_shortcuts(function) if name in ("run", "batch") else function)
    for entry in registry().entries("command"):
        if entry.name not in _BUILT_IN:
            loaded = registry().load("command", entry.name) if entry.name == chosen else lambda: None
            app.command(entry.name, short_help=entry.summary)(loaded)
    return app


def execute(arguments: Sequence[str]) -> int:
    """Run one command line in this process, and return its exit status."""
    try:
        for problem in registry().problems:
            typer.echo(f"warning: {problem}", err=True)
        _application(next(iter(arguments), None))(args=list(arguments), prog_name="regcore")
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
    sys.exit(execute(sys.argv[1:]))
