"""Training the network."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch

from regcore import Context, Series
from regcore_heart.segmentation.examples import Examples, require_labelled
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.realism import fit_realism
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import load_weights, write_tensors


def train(schedule: Schedule, weights: str | Path, cases: Sequence[Series], out: Path, context: Context) -> None:
    require_labelled(cases)
    training, validation = hold_out(cases, schedule.validation_share, context.seed)
    torch.manual_seed(context.seed)
    network = schedule.start(SliceNetwork, weights)
    sets = Examples(training, varied=True), Examples(validation, varied=False)
    learn(network, network.objective, sets, schedule, out, context)
    about = load_weights(network, out)
    fit_realism(network, sets[0], context.seed)
    write_tensors(out, network.kind, network.state_dict(), **about)
