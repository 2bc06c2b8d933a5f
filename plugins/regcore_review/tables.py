"""Keeping a cohort's tables and pages up with its review."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OUTDATED = ".tables-outdated"  # it tells the next review what a killed one left undone
_LEAST_PAUSE_SECONDS = 5.0
_PAUSE_PER_COLLECTION = 3.0  # so that a large cohort's tables take a quarter of the time at most
_log = logging.getLogger(__name__)


class Tables:
    """`regcore collect` runs whenever the reader pauses, in a process of its own so that no edit waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._pause_seconds = folder, threading.Lock(), _LEAST_PAUSE_SECONDS
        self._timer: threading.Timer | None = None
        self._changes = 0
        if (folder / _OUTDATED).exists():
            self._outdate()

    @contextmanager
    def changing(self) -> Iterator[None]:
        self._outdate()  # in case the server is killed meanwhile
        yield
        self._outdate()  # in case they were made meanwhile

    def _outdate(self) -> None:
        self._changes += 1
        (self._folder / _OUTDATED).touch()
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(self._pause_seconds, self.bring_up_to_date)
        self._timer.daemon = True
        self._timer.start()

    def bring_up_to_date(self) -> str:
        """Returns what went wrong, if anything."""
        with self._lock:
            if not (self._folder / _OUTDATED).exists():
                return ""
            started, changes = time.monotonic(), self._changes
            command = [sys.executable, "-P", "-m", "regcore", "collect", str(self._folder)]
            done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)  # safe from Ctrl-C
            self._pause_seconds = max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_COLLECTION * (time.monotonic() - started))
            if done.returncode:
                _log.warning(problem := f"The cohort's tables are out of date. {done.stderr.strip()}")
                return problem
            if changes == self._changes:
                (self._folder / _OUTDATED).unlink(missing_ok=True)
            return ""
