"""regcore: plugin-based image registration. Everything public is imported from here, and listed in `__init__.pyi`.

Names load on first use, so that listing plugins does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
