"""Running jobs on Dask."""

import logging
import os
import signal
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
import psutil
import torch
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_client, get_worker, wait
from distributed.comm.addressing import get_address_host
from distributed.system import MEMORY_LIMIT

from regcore import InputError
from regcore_cohort.job import Job, run_job
from regcore_cohort.reasons import reason_for

_BYTES_PER_WORKER = 2 * 1024**3
_CONNECT_SECONDS = 10
_LOOK_FOR_WORKERS_SECONDS = 5
_MALLOC = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "4000000",
    "MALLOC_TRIM_THRESHOLD_": "32000000",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
"""For glibc: one heap, with arrays from 4 MB up handed back when freed, in huge pages so that this costs no time."""
_log = logging.getLogger(__name__)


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
        added = {name: value for name, value in _MALLOC.items() if name not in os.environ}
        for name in added:  # Dask hands them on through this process's own environment
            stack.callback(os.environ.pop, name, None)
        settings = {
            "temporary-directory": stack.enter_context(tempfile.TemporaryDirectory(prefix="regcore-")),
            "distributed.nanny.pre-spawn-environ": added,  # its own make every tensor page-fault
            "distributed.scheduler.allowed-failures": 1,
            "distributed.scheduler.worker-ttl": None,
            "distributed.worker.profile.enabled": False,
            "distributed.admin.tick.interval": "1s",  # these two watch over tasks far shorter than a subject
            "distributed.admin.system-monitor.interval": "10s",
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


def own_device(address: str, workers: Iterable[str], gpus: int) -> str:
    """The workers on one machine take its GPUs in turn."""
    neighbours = sorted(other for other in {address, *workers} if get_address_host(other) == get_address_host(address))
    return f"cuda:{neighbours.index(address) % gpus}"


def _work(job: Job) -> str:
    device = job.options["device"]
    if device in ("auto", "cuda") and (gpus := torch.cuda.device_count()) > 1:
        device = own_device(get_worker().address, get_client().nthreads(), gpus)
    return run_job(job, device)


def run_jobs(client: Client, jobs: Mapping[str, Job]) -> Iterator[tuple[str, str]]:
    """Each subject as it ends, with the reason if it failed."""
    suspects = {}
    for name, failure in _feed(client, jobs):
        if failure is None:
            suspects[name] = jobs[name]
        else:
            yield name, failure
    for name, job in suspects.items():  # alone, in case another subject was what killed the worker
        ((_, failure),) = _feed(client, {name: job})
        yield name, "its worker died repeatedly, perhaps for lack of memory" if failure is None else failure


def _feed(client: Client, jobs: Mapping[str, Job]) -> Iterator[tuple[str, str | None]]:
    """Hand over only a few more jobs than there are workers, so that an interrupt leaves no queue behind."""
    waiting = deque(jobs)
    running: dict[Any, str] = {}
    had_workers = True
    while waiting or running:
        workers = len(client.nthreads())
        if had_workers and not workers and client.cluster is None:
            message = "waiting for a worker to join the scheduler at %s, with %d subjects to run; Ctrl-C stops"
            _log.warning(message, client.scheduler_info()["address"], len(waiting) + len(running))
        had_workers = workers > 0
        while waiting and len(running) < 2 * max(1, workers):
            name = waiting.popleft()
            running[client.submit(_work, jobs[name], pure=False)] = name
        try:
            with client.as_current():
                finished = wait(list(running), _LOOK_FOR_WORKERS_SECONDS, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            continue
        for future in finished:
            name = running.pop(future)
            try:
                failure = future.result()
            except KilledWorker:
                failure = None
            except Exception as error:
                failure = reason_for(error, jobs[name].paths(), jobs[name].out)
            future.release()
            yield name, failure
