"""Running a cohort, and keeping its record true meanwhile."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from regcore import Context, InputError, SpecSource, load_pipeline, recover_within, running, write_table
from regcore_cohort.choices import Choices, as_list
from regcore_cohort.cluster import connect, local_cluster, run_jobs, share_cores
from regcore_cohort.cohort import FILE_OPTIONS, read_cohort
from regcore_cohort.exclusions import add_exclusions, check_exclusions, read_exclusions
from regcore_cohort.fingerprints import first_slices
from regcore_cohort.folders import SubjectFolders
from regcore_cohort.identities import move_results
from regcore_cohort.job import Job, SubjectStatus
from regcore_cohort.manifest import RESULTS, WRITTEN, Manifest, only_writer
from regcore_cohort.membership import Enrolment, enrol_subjects, read_key
from regcore_cohort.migration import upgraded_manifest
from regcore_cohort.outputs import write_all
from regcore_cohort.plan import Plan
from regcore_cohort.publishing import check_free, publishing
from regcore_cohort.rows import read_rows, results_columns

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
    new_images: Sequence[str] = (),
    columns: str | Path | None = None,
    keep_columns: Sequence[str] | None = None,
    group: str | None = None,
    control: str | None = None,
    agreement: Mapping[str, str] | None = None,
    measures: Sequence[str] | None = None,
    formats: Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    discard_edits: bool = False,
    progress: bool = False,
) -> dict[str, SubjectStatus]:
    """Run a cohort's subjects into `out/ID`, `collect` them, and return each one's status by id.

    `cohort` is a table, or a folder with a folder for each subject; in the latter `input`, `labels` and `segments` are
    patterns within each folder. `run`'s keywords serve the rows that give none of their own. The ids in `new_images`
    may have other images than they had. Local workers import the calling script, so call this under
    `if __name__ == "__main__":`.
    """
    out, cohort = Path(out).expanduser().absolute(), Path(cohort).expanduser().absolute()
    if scheduler and workers:
        raise InputError("--workers counts local processes, so it cannot go with --scheduler")
    spec = load_pipeline(spec, overrides)
    files = {name: Path(path).expanduser() for name, path in zip(FILE_OPTIONS, (labels, segments), strict=True) if path}
    patterns = {name: str(path) for name, path in files.items() if cohort.is_dir() and not path.is_absolute()}
    if (input or folder_ids) and not cohort.is_dir():
        raise InputError("--input and --folder-ids are for a folder of subjects; a table names its inputs and ids")
    if cohort.exists() and any((out / name).exists() and (out / name).samefile(cohort) for name in WRITTEN):
        raise InputError(f"{out} holds a {cohort.name} that a batch must not replace; choose another --out")
    shared: dict[str, Any] = {name: path.absolute() for name, path in files.items() if name not in patterns}
    shared |= {"reference": reference, "seed": seed, "device": device, "threads": threads, "overrides": overrides or {}}
    plan = Plan(spec=spec, shared=shared | {"discard_edits": discard_edits}, out=out, overwrite=overwrite)
    choices = Choices(columns, keep_columns, group, control, agreement, measures, formats)
    # A cluster may have the GPU that this machine lacks.
    here = "auto" if scheduler and device.startswith("cuda") else device
    with only_writer(out), running(seed=seed, device=here, progress=progress) as context:
        manifest, key = upgraded_manifest(out), None
        check_free(out, manifest)
        if cohort.is_dir():
            wanted = [name for name in (group or manifest.group, *(agreement or manifest.agreement)) if name]
            folders = SubjectFolders(
                root=cohort, patterns=patterns | ({"input": input} if input else {}), wanted=wanted
            )
            key = None if folder_ids else read_key(out, manifest)
            subjects = folders.subjects(out, key)
        else:
            subjects = read_cohort(cohort)
        enrolment = enrol_subjects(
            subjects, (key, folders) if key else None, plan, manifest, as_list(new_images), context
        )
        check_exclusions(out, manifest.ids())
        choices.apply(manifest)
        if key:
            key.write({subject.id: subject.folder for subject in enrolment.subjects})
        jobs = _planned(plan, enrolment, manifest)
        try:
            if jobs:
                _run(jobs, manifest, out, scheduler, workers, threads, context)
        finally:
            recover_within(out)
            statuses = write_all(out, manifest)
    return {name: attrs.evolve(row, reused=row.ok and name not in jobs) for name, row in statuses.items()}


def _planned(plan: Plan, enrolment: Enrolment, manifest: Manifest) -> dict[str, Job]:
    """Store who is who, and decide what to run."""
    out, ids = plan.out, manifest.ids()
    recover_within(out)
    add_exclusions(out, ids, enrolment.exclusions)
    for member in manifest.members:
        member.tag = ""  # no result counts until it has been judged
    manifest.write(out)
    move_results(out, manifest)
    decided = [plan.decide(*pair) for pair in zip(enrolment.subjects, manifest.members, strict=True)]
    manifest.members, excluded = [member for member, _ in decided], read_exclusions(out, ids)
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
    members = {member.id: member for member in manifest.members}
    workers, each = (0, 1) if scheduler else share_cores(len(members), workers, threads)
    jobs = {
        name: attrs.evolve(job, options={**job.options, "threads": job.options["threads"] or each})
        for name, job in jobs.items()
    }

    def refresh() -> float:
        with publishing(out, manifest, complete=False) as scratch:
            write_table(scratch / RESULTS, results_columns(read_rows(out, manifest)))
        return time.monotonic()

    written = refresh()
    with connect(scheduler) if scheduler else local_cluster(min(workers, len(jobs))) as client:
        finished = run_jobs(client, jobs)
        for _ in context.steps(len(jobs), "subjects"):
            name, failure = next(finished)
            members[name].failure = failure
            if not failure:
                manifest.identities[name].slices = first_slices(out / name)
            if time.monotonic() - written > _REFRESH_SECONDS:
                written = refresh()
