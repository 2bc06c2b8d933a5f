"""Deciding which subjects to run, and keeping the cohort's table true while they do."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from regcore.batch.cluster import connect, local_cluster, run_jobs, share_cores
from regcore.batch.cohort import MARKER, PAGE, TABLE, Subject, read_cohort
from regcore.batch.job import Job, Outcome
from regcore.batch.overview import write_overview
from regcore.data.digest import digest_files
from regcore.data.staging import recover_within
from regcore.errors import InputError
from regcore.results.folder import read_summary
from regcore.runtime import running
from regcore.specs.parsing import unparse
from regcore.specs.registry import registry
from regcore.specs.spec import Spec, SpecSource, components_of, load_pipeline

_REFRESH_SECONDS = 30
_NOT_RUN = Outcome(ok=False, reason="not run yet; run the batch again to go on")


def run_batch(
    spec: SpecSource,
    cohort: str | Path,
    *,
    out: str | Path,
    scheduler: str | None = None,
    workers: int | None = None,
    threads: int | None = None,
    labels: str | Path | None = None,
    segments: str | Path | None = None,
    reference: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Outcome]:
    """Run a cohort file's subjects into `out/ID`, and return each one's outcome by id.

    `labels` and `reference` serve the rows that give none. Local workers import the calling script, so call this
    under `if __name__ == "__main__":`.
    """
    out = Path(out).absolute()
    subjects = read_cohort(Path(cohort))
    spec = load_pipeline(spec, overrides)
    if scheduler and workers:
        raise InputError("--workers counts local processes, so it cannot go with --scheduler")
    workers, each = (0, threads or 1) if scheduler else share_cores(len(subjects), workers, threads)
    shared: dict[str, Any] = {"labels": _absolute(labels), "segments": _absolute(segments), "reference": reference}
    shared |= {"seed": seed, "device": device, "threads": each}
    # The spec has these already; a run is told of them so that it refuses those that it cannot honour.
    shared["overrides"] = {key: value for key, value in (overrides or {}).items() if key.startswith("readers.")}
    plan = _Plan(unparse(spec), _digest_settings(spec, seed, threads), shared, out, overwrite)
    # A cluster may have the GPU that this machine lacks.
    with running(seed=seed, device="auto" if scheduler and device == "cuda" else device, progress=progress) as context:
        _claim(out, Path(cohort))
        planned = {subjects[i].id: plan.decide(subjects[i]) for i in context.steps(len(subjects), "checking")}
        jobs = {name: job for name, job in planned.items() if isinstance(job, Job)}
        outcomes = {name: done if isinstance(done, Outcome) else _NOT_RUN for name, done in planned.items()}
        try:
            if jobs:
                write_overview(out, subjects, outcomes)
                written = time.monotonic()
                with connect(scheduler) if scheduler else local_cluster(min(workers, len(jobs))) as client:
                    finished = run_jobs(client, jobs)
                    for _ in context.steps(len(jobs), "subjects"):
                        name, outcome = next(finished)
                        outcomes[name] = outcome
                        if time.monotonic() - written > _REFRESH_SECONDS:
                            write_overview(out, subjects, outcomes)
                            written = time.monotonic()
        finally:
            recover_within(out)
            outcomes = {name: _marked(outcome, out / name) for name, outcome in outcomes.items()}
            write_overview(out, subjects, outcomes)
    return outcomes


@attrs.frozen
class _Plan:
    spec: Mapping[str, Any]
    settings_digest: str
    shared: Mapping[str, Any]
    out: Path
    overwrite: bool

    def decide(self, subject: Subject) -> Job | Outcome:
        """What to run for a subject, or its outcome if that is known already."""
        try:
            if subject.input is None:
                raise InputError("its input cell is empty")
            own = {"labels": subject.labels, "reference": subject.reference_frame()}
            options = {**self.shared, **{key: value for key, value in own.items() if value is not None}}
            files = [path and digest_files(path) for path in (subject.input, options["labels"], options["segments"])]
        except (InputError, OSError) as error:
            return Outcome.of_error(error, {"input": subject.input, "labels": subject.labels})
        tag = "batch:" + _digest([self.settings_digest, files, options["reference"]])
        summary = _summary(self.out / subject.id)
        whole = all((self.out / subject.id / name).exists() for name in summary.get("files", ()))
        if summary.get("tag") == tag and whole and not self.overwrite:
            return Outcome.of(summary, reused=True)
        ours = str(summary.get("tag")).startswith("batch:")
        options |= {"tag": tag, "overwrite": ours or self.overwrite}
        return Job(spec=self.spec, input=subject.input, out=self.out / subject.id, options=options)


def _absolute(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).absolute()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _digest_settings(spec: Spec, seed: int, threads: int | None) -> str:
    parts = list(components_of(spec))
    packages = {"regcore-imaging", *(registry().entry_of(type(part)).package for part in parts)}
    versions = {package: registry().versions.get(package) for package in sorted(packages)}
    named_files = [digest_files(path) for path in _paths(attrs.asdict(spec))]
    return _digest([unparse(attrs.evolve(spec, description="")), named_files, versions, seed, threads])


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _summary(folder: Path) -> dict[str, Any]:
    try:
        return read_summary(folder)
    except InputError:
        return {}


def _marked(outcome: Outcome, folder: Path) -> Outcome:
    if outcome.ok or outcome is _NOT_RUN or not _summary(folder):
        return outcome
    return attrs.evolve(outcome, reason=f"{outcome.reason} (its folder still holds an earlier result)")


def _claim(out: Path, cohort: Path) -> None:
    """Mark the folder as a batch's, unless that would cost a file that no batch wrote."""
    for name in (TABLE, PAGE, "summary.json"):
        if (out / name).exists() and (not (out / MARKER).exists() or (out / name).samefile(cohort)):
            raise InputError(f"{out} holds a {name} that a batch must not replace; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    if not (out / MARKER).exists():
        (out / MARKER).write_text(json.dumps({"format": "regcore-batch", "format_version": 1}), encoding="utf-8")
    recover_within(out)
