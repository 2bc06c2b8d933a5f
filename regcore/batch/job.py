"""One subject's run, and what becomes of it."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

import regcore
from regcore.errors import RegcoreError

_ONE_AT_A_TIME = threading.Lock()  # seeds and thread counts belong to the whole process


@attrs.frozen(kw_only=True)
class Outcome:
    """A subject's row."""

    ok: bool
    reason: str = ""
    flags: tuple[str, ...] = ()
    measures: Mapping[str, Any] = attrs.field(factory=dict)
    reused: bool = False

    @classmethod
    def of(cls, summary: Mapping[str, Any], reused: bool = False) -> Outcome:
        return cls(
            ok=True,
            flags=tuple(check["name"] for check in summary["checks"] if not check["passed"]),
            measures={name: summary["measures"][name] for name in summary["headline"]},
            reused=reused,
        )

    @classmethod
    def of_error(cls, error: BaseException, paths: Mapping[str, Path | None]) -> Outcome:
        """Paths are left out of the reason, since they often hold a patient's name."""
        reason = str(error) if isinstance(error, RegcoreError) else f"{type(error).__name__}: {error}"
        for role, path in sorted(paths.items(), key=lambda item: -len(str(item[1]))):
            if path is not None:
                for part in (path, path.with_name(path.name.partition(".")[0] or path.name)):
                    reason = reason.replace(str(part), f"[{role}]")
                if "." in path.name:
                    reason = reason.replace(f"{path.name.partition('.')[0]}.", f"[{role}].")
        return cls(ok=False, reason=" ".join(reason.split()))


@attrs.frozen(kw_only=True)
class Job:
    spec: Mapping[str, Any]
    input: Path
    out: Path
    options: Mapping[str, Any]
    """Keywords of `regcore.run`."""


def run_job(job: Job) -> Outcome:
    with _ONE_AT_A_TIME:
        try:
            return Outcome.of(regcore.run(job.spec, job.input, out=job.out, **job.options).summary)
        except Exception as error:
            return Outcome.of_error(error, {"input": job.input, "labels": job.options["labels"]})
