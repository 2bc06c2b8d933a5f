"""Whole cohorts: run what is missing, failed or changed, and make a paper's tables and figures of the results.

The public names are listed in `__init__.pyi`, and load on first use, so that listing plugins imports no Dask.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
