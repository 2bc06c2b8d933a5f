"""A network of Fourier features, which learns fine detail sooner than one of positions."""

from __future__ import annotations

import torch

from regcore import Domain, component, option
from regcore_standard.models.mlp import MLP, NetworkField


@component
class FourierMLP(MLP):
    """The network sees cos(Bx) and sin(Bx) in place of the scaled position x (Tancik et al. 2020)."""

    first_scale: float | None = option(
        default=None, above=0, at_most=100, help="As for `mlp`; the features already bend the units."
    )
    features: int = option(default=8, at_least=3, at_most=4096, help="Rows of B.")
    sigma: float = option(default=4.0, above=0, at_most=1000, help="Standard deviation of B's random entries.")

    @property
    def in_words(self) -> str:
        return "a neural network of Fourier features and time (as in WarpPINN; Arratia López et al. 2023)"

    def build(self, domain: Domain) -> NetworkField:
        return NetworkField(self, domain, self.sigma * torch.randn(domain.grid.ndim, self.features))
