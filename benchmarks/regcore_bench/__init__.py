"""Benchmarks: `bench` runs a suite, and the other names are what a new data set or metric needs.

The names are listed in `__init__.pyi` and load on first use, so that listing plugins does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
