"""Keeping a cohort's tables and pages up with its review."""

import logging
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regcore import staged_file

_OUTDATED = ".tables-outdated"  # it tells the next review what a killed one left undone
_LEAST_PAUSE_SECONDS = 5.0
_PAUSE_PER_COLLECTION = 3.0  # so that a large cohort's tables take a quarter of the time at most
_log = logging.getLogger(__name__)


class Tables:
    """`regcore collect` runs whenever the reader pauses, in a process of its own so that no edit waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._pause_seconds = folder, threading.Lock(), _LEAST_PAUSE_SECONDS
        self._timer: threading.Timer | None = None
        if self._last_change():
            self._outdate()

    @contextmanager
    def changing(self) -> Iterator[None]:
        self._outdate()  # in case the server is killed meanwhile
        yield
        self._outdate()  # in case they were made meanwhile

    def _outdate(self) -> None:
        with staged_file(self._folder / _OUTDATED) as marker:
            marker.write_text(secrets.token_hex(8))
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(self._pause_seconds, self.bring_up_to_date)
        self._timer.daemon = True
        self._timer.start()

    def _last_change(self) -> str:
        """By any reader's server, or nothing if the tables are up to date."""
        with suppress(FileNotFoundError):
            return (self._folder / _OUTDATED).read_text()
        return ""

    def bring_up_to_date(self) -> str:
        """Returns what went wrong, if anything."""
        with self._lock:
            if not (change := self._last_change()):
                return ""
            started = time.monotonic()
            command = [sys.executable, "-P", "-m", "regcore", "collect", str(self._folder)]
            done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)  # safe from Ctrl-C
            self._pause_seconds = max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_COLLECTION * (time.monotonic() - started))
            if done.returncode:
                _log.warning(problem := f"The cohort's tables are out of date. {done.stderr.strip()}")
                return problem
            if change == self._last_change():
                (self._folder / _OUTDATED).unlink(missing_ok=True)
            return ""
