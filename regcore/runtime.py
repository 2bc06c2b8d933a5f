"""Setting up a run: device, threads, seeds and progress bars. All is put back afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from threadpoolctl import threadpool_limits

from regcore.context import Context
from regcore.errors import InputError, suggest

DEVICES = ("auto", "cpu", "cuda")


@contextmanager
def running(
    *, seed: int = 0, device: str = "auto", threads: int | None = None, progress: bool = False
) -> Iterator[Context]:
    """A context for components to run in."""
    if device not in DEVICES:
        raise InputError(f"there is no device {device!r}; {suggest(device, DEVICES)}")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here; use --device cpu")
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    seed = int(seed)  # torch refuses numpy's integers
    on_cuda = device != "cpu" and torch.cuda.is_available()
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads or torch.get_num_threads())
        # numpy's idle BLAS threads spin, and would take the cores from torch's.
        stack.enter_context(threadpool_limits({"libopenblas": 1, "libscipy_openblas": 1}))
        stack.enter_context(torch.random.fork_rng(devices=None if on_cuda else []))
        torch.manual_seed(seed)
        context = Context(device="cuda" if on_cuda else "cpu", seed=seed)
        if progress:
            from rich.console import Console
            from rich.progress import Progress

            bars = Progress(console=Console(stderr=True), transient=True, refresh_per_second=4)
            context.progress = stack.enter_context(bars)
        yield context
