"""Running jobs on Dask."""

from __future__ import annotations

import logging
import signal
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, wait
from distributed.system import MEMORY_LIMIT

from regcore.batch.job import Job, Outcome, run_job
from regcore.errors import InputError

_BYTES_PER_WORKER = 2 * 1024**3
_CONNECT_SECONDS = 10
_LOOK_FOR_WORKERS_SECONDS = 5


def share_cores(subjects: int, workers: int | None, threads: int | None) -> tuple[int, int]:
    """Local processes, and threads for each. Processes come first, as they scale better than threads."""
    workers = workers or max(1, min(subjects, CPU_COUNT // (threads or 1), MEMORY_LIMIT // _BYTES_PER_WORKER))
    return workers, threads or max(1, CPU_COUNT // workers)


class _LeaveInterruptToParent(WorkerPlugin):
    def setup(self, worker: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def local_cluster(workers: int) -> Iterator[Client]:
    """Processes on this machine, which listen on loopback only."""
    with ExitStack() as stack:
        settings = {
            "temporary-directory": stack.enter_context(tempfile.TemporaryDirectory(prefix="regcore-")),
            "distributed.nanny.pre-spawn-environ": {},  # its malloc setting makes every large tensor page-fault
            "distributed.scheduler.allowed-failures": 1,
            "distributed.scheduler.worker-ttl": None,
            "distributed.worker.profile.enabled": False,
        }
        stack.enter_context(dask.config.set(settings))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            plugins=(_LeaveInterruptToParent(),),
        )
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        try:
            yield client
        except BaseException:
            for nanny in cluster.workers.values():  # closing would wait for their subjects
                if nanny.pid and psutil.pid_exists(nanny.pid):
                    psutil.Process(nanny.pid).kill()
            raise


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error


def run_jobs(client: Client, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Outcome]]:
    """Each subject's outcome, as it comes."""
    suspects = {}
    for name, outcome in _feed(client, jobs):
        if outcome is None:
            suspects[name] = jobs[name]
        else:
            yield name, outcome
    for name, job in suspects.items():  # alone, in case another subject was what killed the worker
        ((_, outcome),) = _feed(client, {name: job})
        yield name, outcome or Outcome(ok=False, reason="its worker died repeatedly, perhaps for lack of memory")


def _feed(client: Client, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Outcome | None]]:
    """Hand over only a few more jobs than there are workers, so that an interrupt leaves no queue behind."""
    waiting = deque(jobs)
    running: dict[Any, str] = {}
    while waiting or running:
        capacity = 2 * max(1, len(client.nthreads()))
        while waiting and len(running) < capacity:
            name = waiting.popleft()
            running[client.submit(run_job, jobs[name], pure=False)] = name
        try:
            with client.as_current():
                finished = wait(list(running), _LOOK_FOR_WORKERS_SECONDS, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            continue
        for future in finished:
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = None
            except Exception as error:
                outcome = Outcome.of_error(error, {})
            future.release()
            yield running.pop(future), outcome
