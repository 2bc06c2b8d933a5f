"""The `review` command."""

import asyncio
import os
import sys
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regcore.cli import options
from regcore_review.server import Server
from regcore_review.session import Session


def review(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A result, or a cohort's folder.")],
    reader: Annotated[str, Option(metavar="NAME", help="Read as a further reader, who sees nobody else's edits.")] = "",
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="For an SSH tunnel; by default any that is free.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page, where there is a screen.")] = True,
    threads: options.Threads = None,
) -> None:
    """Look, correct and accept in the browser. Every edit is saved at once."""

    async def serve() -> None:
        server = Server(session, port)
        typer.echo(f"Open {server.address}\nWhoever has this address can edit. Ctrl-C stops.")
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            asyncio.get_running_loop().run_in_executor(None, webbrowser.open, server.address_for_once())
        try:
            await asyncio.Event().wait()
        finally:
            typer.echo("Finishing what has been started.")
            server.worker.shutdown(cancel_futures=True)

    with closing(Session(folder, reader, threads)) as session, suppress(KeyboardInterrupt):
        asyncio.run(serve())
