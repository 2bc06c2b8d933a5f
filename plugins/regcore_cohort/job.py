"""One subject's run, and what becomes of it."""

import ctypes
import gc
import platform
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from regcore import run
from regcore_cohort.manifest import summary_or_none
from regcore_cohort.reasons import reason_for

_ONE_AT_A_TIME = threading.Lock()  # seeds and thread counts belong to the whole process


@attrs.frozen(kw_only=True)
class SubjectStatus:
    """A subject's row."""

    status: Literal["ok", "failed", "pending", "excluded"]
    reason: str = ""
    flags: tuple[str, ...] = ()
    measures: Mapping[str, Any] = attrs.field(factory=dict)
    reused: bool = False

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@attrs.frozen(kw_only=True)
class Job:
    spec: Mapping[str, Any]
    inputs: tuple[Path, ...]
    out: Path
    options: Mapping[str, Any]
    """Keywords of `regcore.run`."""

    def paths(self) -> list[tuple[str, Path]]:
        """The user's files, each with its role."""
        given = [(name, value) for name, value in self.options.items() if isinstance(value, Path)]
        return [*(("input", path) for path in self.inputs), *given]


def run_job(job: Job, device: str) -> str:
    """Why the job failed, or nothing."""
    if not job.options["overwrite"] and (summary_or_none(job.out) or {}).get("tag") == job.options["tag"]:
        return ""  # a worker wrote it, and died before it could say so
    with _ONE_AT_A_TIME:
        try:
            run(job.spec, *job.inputs, out=job.out, **{**job.options, "device": device})
        except Exception as error:
            return reason_for(error, job.paths(), job.out)
        finally:
            _release_memory()
    return ""


def _release_memory() -> None:
    """Else a subject starts on top of the last one's images, which lie in reference cycles or in glibc's free lists."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
