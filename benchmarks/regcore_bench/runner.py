"""Running a suite, or what is left of it."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch

from regcore import InputError, RegcoreError, load_spec, running, without_paths
from regcore_bench.choosing import chosen, datasets_by_title, pipelines_by_title
from regcore_bench.fingerprints import digest, software_digest
from regcore_bench.loading import load_suite
from regcore_bench.protocols import Case, Outcome
from regcore_bench.report.files import write_files
from regcore_bench.results import FLAGGED, NOT_RUN, Results, Trial
from regcore_bench.runs import PipelineRun
from regcore_bench.scoring import score
from regcore_bench.suite import NO_REGISTRATION, TRUE_MOTION, Suite
from regcore_bench.true_motion import TrueMotion
from regcore_bench.two_frames import with_two_frames

_MARK = ".regcore-bench"


def bench(
    suite: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path = "regcore-bench",
    pipelines: Sequence[str] = (),
    cases: Sequence[str] = (),
    seeds: Sequence[int] = (),
    baseline: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    one_process: bool = False,
    keep_old: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Results:
    """Run a suite, and write its tables and figures. They also hold every earlier run in `out` that is still valid.

    Args:
        suite: A suite's name, or a TOML file.
        data: The folder of cases.
        out: The folder that keeps the runs and the tables.
        pipelines: The names of those to run now, with wildcards. By default all.
        cases: Likewise, of cases or data sets.
        seeds: Likewise, of the suite's seeds.
        baseline: The pipeline to take differences from.
        threads: CPU threads; by default one for each core.
        device: `auto`, `cpu` or `cuda`.
        one_process: Save each run's start-up. The whole command is then not timed.
        keep_old: Keep runs that other code made, and mark them.
        tell: Is given a line for each run.
    """
    name, out, loaded = Path(suite).stem, Path(out).expanduser().absolute(), load_suite(suite, baseline)
    data = None if data is None else Path(data).expanduser().absolute()
    if data is not None and not data.is_dir():
        raise InputError(f"--data {data} is not a folder")
    rows = chosen("pipeline", pipelines, [NO_REGISTRATION, TRUE_MOTION, *loaded.pipelines], pipelines_by_title(loaded))
    with running(threads=threads, device=device) as context:
        _claim(out)
        software = software_digest()
        found = _list_cases(loaded, data, out / "cases" / name, software)
        names = [*found, *(case.name for listed in found.values() for case in listed)]
        asked = chosen("case", cases, names, datasets_by_title(loaded))
        plan = list(_plan(loaded, found))
        chosen("seed", map(str, seeds), {str(trial.seed) for trial, _ in plan if trial.seed is not None})
        machine = torch.get_num_threads(), context.device.type
        worker = _Worker(loaded, out / "runs" / name, *machine, software, one_process, keep_old, tell)
        trials, roles = [], {out: "OUT"} | ({data: "DATA"} if data else {})
        while plan:  # a case's frames are let go with its last trial
            trial, case = plan.pop(0)
            wanted = trial.case in asked or trial.dataset in asked
            now = wanted and trial.pipeline in rows and (not seeds or trial.seed in seeds)
            untouched = not wanted and not (worker.folder / trial.dataset / trial.case).exists()
            done = attrs.evolve(trial, failure=NOT_RUN) if untouched else worker.complete(trial, case, now)
            if done.pipeline != TRUE_MOTION or done.scores or done.failure:
                trials.append(attrs.evolve(done, failure=without_paths(done.failure, roles)))
    options = {"data": data and "DATA", "threads": worker.threads, "device": device != "cpu" and device}
    words = [word for key, value in (options | {"baseline": baseline}).items() if value for word in (f"--{key}", value)]
    words += ["--one-process"] * any(bool(trial.hardware) and "wall_s" not in trial.scores for trial in trials)
    results = Results(
        name=name,
        suite=loaded,
        trials=trials,
        command=shlex.join(["regcore", "bench", Path(suite).name, *map(str, words)]),
        threads=worker.threads,
        device=worker.device,
        with_differences=baseline is not None,
    )
    write_files(results, out)
    return results


def _claim(out: Path) -> None:
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds files that are not a benchmark's; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()


def _list_cases(suite: Suite, data: Path | None, folder: Path, software: str) -> dict[str, list[Case]]:
    found = {}
    for name, dataset in suite.datasets.items():
        workspace = folder / name / digest([dataset, software])
        for old in workspace.parent.glob("*/"):
            if old != workspace:
                shutil.rmtree(old)
        found[name] = list(dataset.cases(data, workspace))
        names = [case.name for case in found[name]]
        for case in names:
            if names.count(case) > 1 or case in ("", "..") or Path(case).name != case:
                raise InputError(f"data set {name!r} has a case {case!r}; names must differ, and be plain file names")
    if not any(found.values()):
        raise InputError(f"{data} holds none of the suite's cases; docs/how-to/benchmark.md describes the layout")
    return found


def _plan(suite: Suite, found: dict[str, list[Case]]) -> Iterator[tuple[Trial, Case]]:
    for dataset, cases in found.items():
        for case in map(attrs.evolve, cases):
            yield Trial(dataset=dataset, case=case.name, pipeline=NO_REGISTRATION, seed=None), case
            for name, pipeline in suite.pipelines.items():
                if pipeline.datasets is None or dataset in pipeline.datasets:
                    for seed in dict.fromkeys(pipeline.seeds or suite.seeds):
                        yield Trial(dataset=dataset, case=case.name, pipeline=name, seed=seed), case
            if suite.true_motion and "motion" in case.truth:
                yield Trial(dataset=dataset, case=case.name, pipeline=TRUE_MOTION, seed=None), case


@attrs.frozen
class _Worker:
    suite: Suite
    folder: Path
    threads: int
    device: str
    software: str
    one_process: bool
    keep_old: bool
    tell: Callable[[str], None]

    def complete(self, trial: Trial, case: Case, asked: bool) -> Trial:
        """The trial with its scores, after running it if it is asked for and has no valid result."""
        folder = self.folder / trial.dataset / trial.case / trial.pipeline
        if trial.seed is None:
            outcome = Outcome(case, None, TrueMotion(case)) if trial.pipeline == TRUE_MOTION else Outcome(case)
            return self._scored(trial, outcome, folder, "")
        pipeline = self.suite.pipelines[trial.pipeline]
        try:
            spec = load_spec(pipeline.spec, pipeline.set)
            case = with_two_frames(case, folder) if pipeline.two_frames else case
        except RegcoreError as error:
            return attrs.evolve(trial, failure=" ".join(str(error).split()))
        run = PipelineRun(
            folder=folder / f"seed-{trial.seed}",
            spec=spec,
            case=case,
            labelled=(case.labelled or pipeline.labels) and not pipeline.unlabelled,
            sidecars=case.sidecars if pipeline.gradients else (),
            seed=trial.seed,
            threads=self.threads,
            device=self.device,
            software=self.software,
        )
        record = run.stored()
        if record and record.software != self.software and not self.keep_old:
            record = None
        if asked and (record is None or record.failure or not (self.one_process or "wall_s" in record.costs)):
            self.tell(f"running {trial.pipeline} on {trial.case}, seed {trial.seed}")
            record = run.execute(self.suite.timeout_s, self.one_process)
            if record.failure:
                self.tell(f"  failed: {record.failure}")
        if record is None or record.failure:
            return attrs.evolve(trial, failure=record.failure if record else NOT_RUN)
        result = run.result
        checks = result.summary["checks"]
        failed = tuple(check["name"] for check in checks if not check["passed"])
        trial = attrs.evolve(
            trial,
            scores=record.costs | ({FLAGGED: float(len(failed))} if checks else {}),
            failed_checks=failed,
            outdated=record.software != self.software,
            versions=record.versions,
            hardware=record.hardware,
        )
        return self._scored(trial, Outcome(case, result), run.folder, record.key)

    def _scored(self, trial: Trial, outcome: Outcome, folder: Path, run_key: str) -> Trial:
        names = self.suite.true_motion if trial.pipeline == TRUE_MOTION else self.suite.metrics
        metrics = {name: self.suite.metrics[name] for name in names}
        by_metric, failures = score(outcome, metrics, folder / "scores", [run_key, self.software])
        pooled: dict[str, Any] = dict(trial.scores)
        given: dict[str, list[str]] = {}
        for metric, scores in by_metric.items():
            named = {f"{metric}_{name}" if name in pooled else name: value for name, value in scores.items()}
            given[metric] = [name for name, value in named.items() if isinstance(value, float)]
            pooled |= named
        return attrs.evolve(
            trial,
            scores={name: value for name, value in pooled.items() if isinstance(value, float)},
            by_metric=given,
            details={name: value for name, value in pooled.items() if not isinstance(value, float)},
            failure="; ".join(failures),
        )
