"""Deciding which subjects to run."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import attrs

from regcore import InputError, Spec, components_of, load_pipeline, registry, unparse
from regcore_cohort.cohort import Subject
from regcore_cohort.fingerprints import slices_in
from regcore_cohort.identities import Candidate
from regcore_cohort.job import Job
from regcore_cohort.manifest import Member, summary_or_none
from regcore_cohort.reasons import reason_for
from regcore_standard.formats.digest import digest_files, digest_of, file_digests
from regcore_standard.viewer.report import BATCH_TAG


@attrs.frozen(kw_only=True)
class Plan:
    spec: Spec
    shared: Mapping[str, Any]
    """Keywords of `run`, for the rows that give none of their own."""
    out: Path
    overwrite: bool
    _specs: dict[str, tuple[Mapping[str, Any], str]] = attrs.field(factory=dict, init=False)
    _digests: Callable[[Path], tuple[str, str]] = attrs.field(factory=lambda: cache(_digests), init=False)

    def candidate(self, subject: Subject) -> Candidate:
        """What a subject is recognised by. Its files are hashed once, for this and for `decide`."""

        def read() -> set[str]:
            try:
                return slices_in(load_pipeline(self.spec, subject.options()["overrides"]), subject.inputs)
            except Exception as error:
                raise InputError(reason_for(error, [("input", path) for path in subject.inputs])) from error

        files = ""
        with suppress(OSError):
            if subject.inputs and all(path.exists() for path in subject.inputs):
                files = _digest(sorted(self._digests(path)[1] for path in subject.inputs))
        return Candidate(id=subject.id, files=files, read=read)

    def decide(self, subject: Subject, member: Member) -> tuple[Member, Job | None]:
        """What to remember of a subject, and what to run if its result is missing or out of date.

        The tag stands for what the batch asks, and `analyze` leaves it alone, so what that added is no change.
        """
        if subject.failure:
            return attrs.evolve(member, failure=subject.failure), None
        job = Job(spec={}, inputs=subject.inputs, out=self.out / subject.id, options={})
        try:
            own = subject.options()
            overrides = own.pop("overrides")
            options = {**self.shared, **own}
            job = attrs.evolve(job, options=options)
            if missing := [role for role, path in job.paths() if not path.exists()]:
                return attrs.evolve(member, failure=f"[{missing[0]}] does not exist"), None
            if not subject.inputs:
                raise InputError("its input cell is empty")
            spec, settings = self._spec_with(overrides)
            files = [(role, self._digests(path)[0]) for role, path in job.paths()]
        except (InputError, OSError) as error:
            return attrs.evolve(member, failure=reason_for(error, job.paths())), None
        asked = [options[name] for name in ("reference", "seed", "threads")]
        member.tag = BATCH_TAG + _digest([settings, files, asked, subject.id])  # a report shows the id
        summary = summary_or_none(job.out) or {}
        whole = all((job.out / name).exists() for name in summary.get("files", ()))
        if summary.get("tag") == member.tag and whole and not self.overwrite:
            return member, None
        # The spec has these already; a run is told of them so that it refuses those that it cannot honour.
        changes = {**options["overrides"], **overrides}
        options["overrides"] = {key: value for key, value in changes.items() if key.startswith("readers.")}
        options |= {"tag": member.tag, "overwrite": self.overwrite or str(summary.get("tag")).startswith(BATCH_TAG)}
        return member, attrs.evolve(job, spec=spec, options=options)

    def _spec_with(self, overrides: Mapping[str, Any]) -> tuple[Mapping[str, Any], str]:
        """The spec with a row's changes, and its digest."""
        if (key := repr(overrides)) not in self._specs:
            spec = load_pipeline(self.spec, overrides)
            self._specs[key] = unparse(spec), _digest_spec(spec)
        return self._specs[key]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _digests(path: Path) -> tuple[str, str]:
    """Of the files with their names, which may set the frames' order, and of their contents alone."""
    files = file_digests(path)
    return digest_of(files), _digest(sorted(digest.hex() for digest in files.values()))


def _digest_spec(spec: Spec) -> str:
    packages = {"regcore-imaging", *(registry().entry_of(type(part)).package for part in components_of(spec))}
    versions = {package: registry().versions.get(package) for package in sorted(packages)}
    named_files = [digest_files(path) for path in _paths(attrs.asdict(spec))]
    return _digest([unparse(attrs.evolve(spec, description="")), named_files, versions])


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)
