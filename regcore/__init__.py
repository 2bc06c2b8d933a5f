"""regcore: plugin-based image registration. The core's public names are listed in `__init__.pyi`.

Plugins add names, with entries of the kind `python`. All load on first use, so that listing plugins imports no torch.
"""

import os
from typing import Any

import lazy_loader

from regcore.specs.registry import discover

# Read when torch is loaded. Threads that spin for long while they wait make a run far slower once a core is busy.
if not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
    os.environ.update(OMP_WAIT_POLICY="passive", GOMP_SPINCOUNT="1000")

_load, _, _OWN = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return sorted({*_OWN, *(entry.name for entry in discover().entries("python"))})


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name in _OWN or name.startswith("_") or name not in __dir__():
        return _load(name)
    # Not the shared registry: a plugin that asks while it is being imported would be left out of that for good.
    return globals().setdefault(name, discover().load("python", name))
