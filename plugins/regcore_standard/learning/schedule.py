"""The training options that all networks share."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from regcore import component, option
from regcore_standard.learning.weights import N, trained


@component
class Schedule:
    """How long, and from where, a network is trained."""

    epochs: int = option(default=20, at_least=1, help="Rounds of training, each followed by validation.")
    steps_per_epoch: int = option(default=100, at_least=1, help="Batches in one epoch.")
    batch_size: int = option(default=8, at_least=1, help="Examples in one batch.")
    learning_rate: float = option(default=1e-3, above=0, help="The largest; it falls along a cosine.")
    weight_decay: float = option(default=0.0, at_least=0, help="Decoupled, as in AdamW.")
    optimiser: Literal["adamw", "muon"] = option(
        default="adamw", help="Muon orthogonalises each layer's update, and learns from fewer examples."
    )
    bfloat16: bool = option(default=False, help="Mixed precision: faster on processors that have it, slow on others.")
    validation_share: float = option(
        default=0.1, above=0, at_most=0.5, help="Share of the cases held out; of the frames, for one case."
    )
    from_scratch: bool = option(default=False, help="Start from random weights instead of from `weights`.")

    def start(self, make: type[N], weights: str | Path) -> N:
        """The network that training starts from."""
        return make() if self.from_scratch else trained(make(), weights)
