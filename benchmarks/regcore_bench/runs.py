"""One run: `regcore run`, on a copy of the inputs that has no truth beside it."""

from __future__ import annotations

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cached_property
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs
import psutil

from regcore import Result, Spec, execute, staged_file
from regcore_bench.fingerprints import digest
from regcore_bench.protocols import Case

_PEER_LIBRARIES = {"solver:elastix": "itk-elastix", "solver:ants": "antspyx", "solver:demons": "SimpleITK"}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


@attrs.frozen(kw_only=True)
class Record:
    """What is known of a run that ended."""

    key: str
    software: str
    failure: str = ""
    costs: dict[str, float] = attrs.field(factory=dict)
    versions: dict[str, str] = attrs.field(factory=dict)
    hardware: str = ""


@attrs.frozen(eq=False, kw_only=True, slots=False)
class PipelineRun:
    folder: Path
    spec: Spec
    case: Case
    labelled: bool
    sidecars: tuple[Path, ...]
    seed: int
    threads: int
    device: str
    software: str

    @property
    def _label_files(self) -> dict[str, Path]:
        files = {"labels": self.case.labels, "segments": self.case.segments} if self.labelled else {}
        return {option: path for option, path in files.items() if path}

    @cached_property
    def key(self) -> str:
        case = self.case
        files = [case.inputs, self.sidecars, self._label_files]
        spec = attrs.evolve(self.spec, description="")
        return digest([spec, files, case.reference, self.seed, self.threads, self.device])

    @property
    def result(self) -> Result:
        return Result(self.folder / "result")

    def stored(self) -> Record | None:
        """The record of an earlier run of the very same thing, by whatever code."""
        try:
            record = Record(**json.loads((self.folder / "run.json").read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError):
            return None
        whole = record.failure or (self.folder / "result" / "summary.json").exists()
        return record if whole and record.key == self.key else None

    def execute(self, timeout_s: float, one_process: bool) -> Record:
        record = Record(key=self.key, software=self.software, hardware=hardware())
        if self.folder.exists():
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True)
        log = self.folder / "log.txt"
        with TemporaryDirectory(prefix="regcore-bench-") as room:
            given = self._stage(Path(room)), Path(room), log
            timed = _in_this_process(*given) if one_process else _timed(*given, self.threads, timeout_s)
        if (status := timed.pop("status")) == 0:
            summary = self.result.summary
            costs = timed | {"registration_s": summary["registration_seconds"]}
            record = attrs.evolve(record, costs=costs, versions=_versions(summary))
        else:
            record = attrs.evolve(record, failure=_reason(status, log, timeout_s))
        with staged_file(self.folder / "run.json") as partial:
            partial.write_text(json.dumps(attrs.asdict(record), indent=1), encoding="utf-8")
        return record

    def _stage(self, room: Path) -> list[str]:
        """Copy what the pipeline may see into an empty folder, and return the arguments to run there."""
        (room / "spec.toml").write_text(self.spec.to_toml(), encoding="utf-8")
        folders: dict[Path, str] = {}

        def copied(path: Path) -> str:
            name = Path(folders.setdefault(path.parent, f"input-{len(folders)}"), path.name)
            (room / name.parent).mkdir(exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, room / name, dirs_exist_ok=True)
            else:
                shutil.copyfile(path, room / name)
            return str(name)

        for sidecar in self.sidecars:
            copied(sidecar)
        options = {option: copied(path) for option, path in self._label_files.items()} | {
            "out": self.folder.absolute() / "result",
            "reference": self.case.reference,
            "seed": self.seed,
            "threads": self.threads,
            "device": self.device,
        }
        inputs = map(copied, self.case.inputs)
        return ["run", "spec.toml", *inputs, *(f"--{name}={value}" for name, value in options.items())]


def _versions(summary: dict[str, Any]) -> dict[str, str]:
    """Of the libraries that did a run's computing."""
    names = ["scipy", *filter(None, map(_PEER_LIBRARIES.get, summary["components"]))]
    versions = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return {**versions, **summary["versions"]}


def _in_this_process(arguments: list[str], room: Path, log: Path) -> dict[str, Any]:
    with log.open("w", encoding="utf-8") as stream, chdir(room), redirect_stdout(stream), redirect_stderr(stream):
        try:
            status = execute(arguments)
        except Exception:  # a plugin's fault costs one run, as it would in a process of its own
            traceback.print_exc()
            status = 1
    if status == 128 + signal.SIGINT:
        raise KeyboardInterrupt
    return {"status": status}


def _timed(arguments: list[str], room: Path, log: Path, threads: int, timeout_s: float) -> dict[str, Any]:
    stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py")), str(timeout_s)]
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
    if search := environment.get("PYTHONPATH"):  # the run starts in another folder
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(part).absolute()) for part in search.split(os.pathsep))
    command = [*stopwatch, sys.executable, "-m", "regcore", *arguments]
    with (
        log.open("wb") as stream,
        subprocess.Popen(command, cwd=room, env=environment, stdout=subprocess.PIPE, stderr=stream) as process,
    ):
        try:
            printed, _ = process.communicate()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
    return dict(json.loads(printed)) if printed else {"status": process.returncode}


def _reason(status: int | None, log: Path, timeout_s: float) -> str:
    if status is None:
        return f"stopped at the suite's limit of {timeout_s:g} s"
    if status < 0:
        return f"killed by signal {-status}" + (", perhaps for want of memory" if status == -9 else "")
    text = "\n" + log.read_text(encoding="utf-8", errors="replace").strip()
    message = text.rpartition("\nerror: " if "\nerror: " in text else "\n")[2]
    return " ".join(message.split()) or f"ended with status {status}"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    memory_gb = psutil.virtual_memory().total / 1e9
    return f"{processor}, {os.cpu_count()} logical cores, {memory_gb:.0f} GB, {platform.system()}"
