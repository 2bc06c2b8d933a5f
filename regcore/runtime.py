"""Setting up a run: the device, threads, seeds, progress bars and the style of figures. All is put back afterwards."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

import torch
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from regcore.context import Context
from regcore.errors import InputError, RegcoreError, suggest

DEVICES = ("auto", "cpu", "cuda")
MAX_THREADS = 1024
_NO_MEMORY = "DefaultCPUAllocator|out of memory|size calculation overflowed|bad_alloc"


@contextmanager
def running(
    *, seed: int = 0, device: str = "auto", threads: int | None = None, progress: bool | Progress = False
) -> Iterator[Context]:
    """A context for components to run in.

    Args:
        seed: On a CPU, the same seed and threads give the same result.
        device: `auto`, `cpu`, `cuda`, or one of several, as in `cuda:1`.
        threads: Of the CPU; by default as many as torch has now.
        progress: Whether to show bars in the terminal; or rich's `Progress` to keep them in.
    """
    chosen = _device(str(device))
    if threads is not None and not (isinstance(threads, Integral) and 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise InputError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    seed = int(seed)  # torch refuses numpy's integers
    on_cuda = chosen.type == "cuda"
    with ExitStack() as stack:
        stack.enter_context(_memory_explained())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(int(threads or torch.get_num_threads()))
        # numpy's idle BLAS threads spin, and would take the cores from torch's.
        stack.enter_context(threadpool_limits({"libopenblas": 1, "libscipy_openblas": 1}))
        # torch.manual_seed, and fork_rng by default, would touch every GPU.
        stack.enter_context(torch.random.fork_rng(devices=[chosen.index] if on_cuda else []))
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            stack.enter_context(torch.cuda.device(chosen))
            torch.cuda.manual_seed(seed)
        context = Context(device=chosen, seed=seed)
        if isinstance(progress, Progress):
            context.progress = progress
        elif progress:
            bars = Progress(console=Console(stderr=True), transient=True, refresh_per_second=4)
            context.progress = stack.enter_context(bars)
        yield context


@contextmanager
def figure_style(changes: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Draw with matplotlib's own defaults and these `rcParams`, whatever the user's `matplotlibrc` says.

    An analysis runs within it if its module imports matplotlib at its top. Elsewhere, put it round both the making and
    the saving of a figure.
    """
    import matplotlib.style  # late: it takes 0.3 s, and a run draws nothing with it

    with matplotlib.style.context(["default", dict(changes or {})]):
        yield


def _device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", name):
        raise InputError(f"there is no device {name!r}; {suggest(name, (*DEVICES, 'cuda:0'))}")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here; use --device cpu")
    index = int(name.partition(":")[2]) if ":" in name else torch.cuda.current_device()
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"there is no device {name!r}: PyTorch finds cuda:0 to cuda:{count - 1}")
    return torch.device("cuda", index)


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class of error for this.
        if isinstance(error, RuntimeError) and not re.search(_NO_MEMORY, str(error)):
            raise
        raise RegcoreError(
            "there is not enough memory. Check the options for a spacing that is too fine or a count that is too "
            "large, or crop the images."
        ) from error
