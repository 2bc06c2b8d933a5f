"""The addresses, and who may ask for them.

All lie under `/TOKEN/`, and not behind a cookie, which a browser would send to every other port of the machine.
"""

import asyncio
import json
import mimetypes
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tornado import httpserver, web

from regcore import InputError, RegcoreError, parse
from regcore_review.requests import Request
from regcore_review.session import LISTING, REPORT, Session
from regcore_standard.viewer import page_of

T = TypeVar("T")

_LOOPBACK = "127.0.0.1"
_HOSTS = (_LOOPBACK, "localhost", "[::1]")  # with any port, as a tunnel may have another
_MOST_REQUEST_BYTES = 2**20
_STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """It listens from the start, in the event loop that is running."""

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session, self.token, self.tickets = session, secrets.token_urlsafe(24), set[str]()
        self.worker = ThreadPoolExecutor(1)  # seeds and thread counts belong to the whole process
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise InputError(f"port {port} is taken or not allowed; give another --port") from error
        routes: Any = [(r"/([^/]*)/?(.*)", _Handler, {"server": self})]
        application = web.Application(routes, log_function=lambda _: None)  # an address holds the token
        self.http = httpserver.HTTPServer(application, max_body_size=_MOST_REQUEST_BYTES)
        listener.setblocking(False)
        self.http.add_socket(listener)
        self._origin = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        self.address = f"{self._origin}/{self.token}/"

    def address_for_once(self) -> str:
        """For a browser's command line, which other users can read."""
        self.tickets.add(ticket := secrets.token_urlsafe(24))
        return f"{self._origin}/{ticket}/"


class _Handler(web.RequestHandler):
    def initialize(self, server: Server) -> None:
        self.server, self.session = server, server.session

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request, token, own = self.request, self.path_args[0], f"http://{self.request.host}"
        if request.host_name not in _HOSTS or request.headers.get("Origin", own) != own:
            self._refuse(403, "This server answers only its own pages, on this machine.")
        elif token in self.server.tickets:
            self.server.tickets.remove(token)
            self.redirect(f"/{self.server.token}/")
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._refuse(403, "Open the whole address that `regcore review` printed. It is new at each start.")

    async def get(self, token: str, path: str) -> None:
        try:
            if not path:
                self.redirect(f"/{token}/{await self._in_turn(self.session.first_page)}")
            elif (subject := self.session.subject_at(path)) is not None and self.request.query == "progress":
                self.write(self.session.editor.progress())
            elif subject is not None:
                modules = {f"review/{file.name}": file.read_text("utf-8") for file in sorted(_STATIC.glob("*.js"))}
                document = await self._in_turn(self.session.document, subject)
                self.write(page_of(document, modules, (_STATIC / "review.css").read_text("utf-8")))
            elif path == LISTING and self.session.queue:
                self.write(await self._in_turn(self.session.queue.listing, REPORT))
            elif self.session.queue and (file := await asyncio.to_thread(self.session.queue.file, path)):
                kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
                self.set_header("Content-Type", kind + "; charset=utf-8" * kind.startswith("text/"))
                self.write(file.read_bytes())
            else:
                self._refuse(404, "There is no such page.")
        except (RegcoreError, OSError) as error:
            self._refuse(400, str(error))

    async def post(self, _: str, path: str) -> None:
        if (subject := self.session.subject_at(path)) is None:
            return self._refuse(404, "There is no such page.")
        try:
            request = parse(Request, json.loads(self.request.body), "the request")
        except (ValueError, RecursionError, RegcoreError) as error:
            return self._refuse(400, str(error))
        answer: dict[str, Any] = {}
        try:
            await self._in_turn(self.session.act, subject, request)
        except (RegcoreError, OSError) as error:  # an answer to the reader, and no fault of the page
            answer["problem"] = str(error)
        with suppress(RegcoreError, OSError):
            answer["document"] = await self._in_turn(self.session.document, subject)
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(answer, default=np.generic.item))

    async def _in_turn(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.server.worker, work, *arguments)

    def _refuse(self, status: int, reason: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(reason)
