"""The sets of weights that come with the package."""

from pathlib import Path
from typing import Literal

SHIPPED = Path(__file__).with_name("trained")

Shipped = Literal["noisy", "denoised", "texture"]
