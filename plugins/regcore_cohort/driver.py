"""Running a cohort, and keeping its record true meanwhile."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from regcore import Context, InputError, SpecSource, load_pipeline, recover_within, running, write_table
from regcore_cohort.cluster import connect, local_cluster, run_jobs, share_cores
from regcore_cohort.cohort import FILE_OPTIONS, Subject, read_cohort
from regcore_cohort.collecting import choose, write_all
from regcore_cohort.exclusions import read_exclusions
from regcore_cohort.folders import find_subjects
from regcore_cohort.job import Job, SubjectStatus
from regcore_cohort.manifest import RESULTS, WRITTEN, Manifest
from regcore_cohort.plan import Plan
from regcore_cohort.pooling import read_rows, results_columns

_REFRESH_SECONDS = 30


def run_batch(
    spec: SpecSource,
    cohort: str | Path,
    *,
    out: str | Path,
    scheduler: str | None = None,
    workers: int | None = None,
    threads: int | None = None,
    input: str | None = None,
    labels: str | Path | None = None,
    segments: str | Path | None = None,
    reference: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    folder_ids: bool = False,
    columns: str | Path | None = None,
    group: str | None = None,
    control: str | None = None,
    agreement: Mapping[str, str] | None = None,
    formats: Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    discard_edits: bool = False,
    progress: bool = False,
) -> dict[str, SubjectStatus]:
    """Run a cohort's subjects into `out/ID`, `collect` them, and return each one's status by id.

    `cohort` is a table, or a folder with a folder for each subject; in the latter `input`, `labels` and `segments` are
    patterns within each folder. `run`'s keywords serve the rows that give none of their own. Local workers import the
    calling script, so call this under `if __name__ == "__main__":`.
    """
    out, cohort = Path(out).expanduser().absolute(), Path(cohort).expanduser().absolute()
    if scheduler and workers:
        raise InputError("--workers counts local processes, so it cannot go with --scheduler")
    manifest = Manifest.read(out)
    spec = load_pipeline(spec, overrides)
    files = {name: Path(path).expanduser() for name, path in zip(FILE_OPTIONS, (labels, segments), strict=True) if path}
    if cohort.is_dir():
        patterns = {name: str(path) for name, path in files.items() if not path.is_absolute()}
        files = {name: path for name, path in files.items() if name not in patterns}
        wanted = [name for name in (group or manifest.group, *(agreement or manifest.agreement)) if name]
        subjects = find_subjects(cohort, out, patterns | ({"input": input} if input else {}), folder_ids, wanted)
    elif input or folder_ids:
        raise InputError("--input and --folder-ids are for a folder of subjects; a table names its inputs and ids")
    elif any((out / name).exists() and (out / name).samefile(cohort) for name in WRITTEN):
        raise InputError(f"{out} holds a {cohort.name} that a batch must not replace; choose another --out")
    else:
        subjects = read_cohort(cohort)
    own = {name.lower() for subject in subjects for name in subject.others}
    manifest.added = {name: cells for name, cells in manifest.added.items() if name.lower() not in own}
    manifest.members, manifest.by_hand = [subject.member() for subject in subjects], False
    choose(manifest, columns, group, control, agreement, formats)
    shared: dict[str, Any] = {name: path.absolute() for name, path in files.items()}
    shared |= {"reference": reference, "seed": seed, "device": device, "threads": threads, "overrides": overrides or {}}
    plan = Plan(spec=spec, shared=shared | {"discard_edits": discard_edits}, out=out, overwrite=overwrite)
    # A cluster may have the GPU that this machine lacks.
    here = "auto" if scheduler and device.startswith("cuda") else device
    with running(seed=seed, device=here, progress=progress) as context:
        jobs = _planned(plan, subjects, manifest, context)
        manifest.claim(out, WRITTEN)
        recover_within(out)
        try:
            if jobs:
                _run(jobs, manifest, out, scheduler, workers, threads, context)
        finally:
            recover_within(out)
            statuses = write_all(out, manifest)
    return {name: attrs.evolve(row, reused=row.ok and name not in jobs) for name, row in statuses.items()}


def _planned(plan: Plan, subjects: Sequence[Subject], manifest: Manifest, context: Context) -> dict[str, Job]:
    excluded = read_exclusions(plan.out)
    decided = [plan.decide(subjects[index]) for index in context.steps(len(subjects), "checking")]
    manifest.members = [member for member, _ in decided]
    return {member.id: job for member, job in decided if job and member.id not in excluded}


def _run(
    jobs: Mapping[str, Job],
    manifest: Manifest,
    out: Path,
    scheduler: str | None,
    workers: int | None,
    threads: int | None,
    context: Context,
) -> None:
    members = {member.id: member for member in manifest.members or ()}
    workers, each = (0, 1) if scheduler else share_cores(len(members), workers, threads)
    jobs = {
        name: attrs.evolve(job, options={**job.options, "threads": job.options["threads"] or each})
        for name, job in jobs.items()
    }

    def refresh() -> float:
        manifest.write(out)
        write_table(out / RESULTS, results_columns(read_rows(out, manifest)))
        return time.monotonic()

    written = refresh()
    with connect(scheduler) if scheduler else local_cluster(min(workers, len(jobs))) as client:
        finished = run_jobs(client, jobs)
        for _ in context.steps(len(jobs), "subjects"):
            name, failure = next(finished)
            members[name].failure = failure
            if time.monotonic() - written > _REFRESH_SECONDS:
                written = refresh()
