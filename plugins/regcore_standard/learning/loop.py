"""The training loop that all networks share: validation, the best epoch, and resuming."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from regcore import Context, InputError, RegcoreError
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import Network, load_weights, read_tensors, write_tensors

VALIDATION_BATCHES = 12
WARM_UP_STEPS = 20
_NARROWEST_HIDDEN_LAYER = 32  # channels; narrower ones are outputs

T = TypeVar("T")

BatchLoss = Callable[[Tensor, Tensor], Tensor]
"""The loss of one batch, such as fixed and moving images, or images and their labels."""


class Batches(Protocol):
    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A random batch of `count` examples, as a `BatchLoss` takes it."""


def hold_out(items: Sequence[T], share: float, seed: int) -> tuple[list[T], list[T]]:
    """Items to train on, and a share of them, at least one, to validate on."""
    count = min(max(round(share * len(items)), 1), len(items) - 1)
    shuffled = [items[index] for index in np.random.default_rng(seed).permutation(len(items))]
    return shuffled[count:], shuffled[:count]


def checkpoint_of(out: Path) -> Path:
    """Where the last epoch's state is kept, beside the best epoch's weights."""
    return out.with_suffix(".checkpoint")


def learn(
    network: Network,
    objective: BatchLoss,
    sets: tuple[Batches, Batches],
    schedule: Schedule,
    out: Path,
    context: Context,
) -> None:
    """Train a network, going on from a checkpoint if there is one.

    Each epoch's randomness follows from the seed and its number, so a run that was interrupted
    and resumed ends with the same weights as one that was not.

    Args:
        network: It is changed in place, and ends as the last epoch left it.
        objective: The scalar loss of one batch.
        sets: The batches to train on, and those to validate on.
        schedule: How long and how fast to train.
        out: The file for the weights of the epoch that validates best.
        context: Gives the device and the seed, and records each epoch's validation loss.
    """
    kind, (training, validation) = network.kind, sets
    network.to(context.device)
    optimiser = _Optimiser(network, schedule)

    def validate() -> float:
        network.eval()
        rng = _seed(context.seed, epoch=0)
        with torch.no_grad():
            losses = [loss_of(validation, rng).item() for _ in range(VALIDATION_BATCHES)]
        return float(np.mean(losses))

    def loss_of(batches: Batches, rng: np.random.Generator) -> Tensor:
        first, second = batches.draw(schedule.batch_size, rng)
        with torch.autocast(context.device.type, torch.bfloat16) if schedule.bfloat16 else nullcontext():
            return objective(first.to(context.device), second.to(context.device))

    def keep(epoch: int, loss: float) -> None:
        write_tensors(out, kind, network.state_dict(), epoch=epoch, validation_loss=loss, seed=context.seed)

    # The best weights so far are scored afresh, since the cases may have changed meanwhile.
    resuming = out.exists()
    done = best_epoch = _load_best(network, out, context.seed) if resuming else 0
    best = validate()
    if not resuming:
        keep(0, best)
    elif checkpoint_of(out).exists():
        done = _restore(network, optimiser, checkpoint_of(out), kind)
    if done >= schedule.epochs:
        context.note(f"{kind}: {done} epochs were already done, and epoch {best_epoch} stays; --epochs asks for more.")
        return
    first = best

    for index in context.steps(schedule.epochs - done, f"training {kind}"):
        epoch = done + index + 1
        network.train()
        rng = _seed(context.seed, epoch)
        for step in range((epoch - 1) * schedule.steps_per_epoch, epoch * schedule.steps_per_epoch):
            network.zero_grad()
            if not _backpropagate(loss_of(training, rng), network):
                raise RegcoreError(f"training {kind} diverged in epoch {epoch}; lower learning_rate and resume")
            optimiser.step(_rate(schedule, step))
        loss = validate()
        context.record(loss)
        if loss < best:
            best, best_epoch = loss, epoch
            keep(epoch, loss)
        _store(network, optimiser, checkpoint_of(out), kind, epoch)
    context.note(f"{kind}: kept epoch {best_epoch}; the validation loss went from {first:.4f} to {best:.4f}.")


def _backpropagate(loss: Tensor, network: Network) -> bool:
    """Leave clipped gradients in the network, and say whether they are finite."""
    # Going back through grid_sample with NaN coordinates can crash the process.
    if not loss.isfinite():
        return False
    loss.backward()
    return bool(nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite())


def _load_best(network: Network, path: Path, seed: int) -> int:
    """Take up the weights kept so far, and return their epoch."""
    metadata = load_weights(network, path)
    if metadata["seed"] != str(seed):
        raise InputError(
            f"{path} was trained with seed {metadata['seed']}, and another seed would validate on cases that it has "
            f"learnt from; resume with --seed {metadata['seed']}"
        )
    return int(metadata["epoch"])


def _seed(seed: int, epoch: int) -> np.random.Generator:
    rng = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(rng.integers(2**31)))
    return rng


def _rate(schedule: Schedule, step: int) -> float:
    progress = step / (schedule.epochs * schedule.steps_per_epoch)
    return schedule.learning_rate * min((step + 1) / WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * progress)) / 2


class _Optimiser:
    """AdamW, and if the schedule asks for it, Muon (Jordan et al. 2024) for the hidden layers' weights."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self._parameters = dict(network.named_parameters())
        muon, decay = schedule.optimiser == "muon", schedule.weight_decay
        # Muon takes matrices, so it gets views of the kernels.
        self._matrices = {
            name: weights.detach().view(len(weights), -1)
            for name, weights in self._parameters.items()
            if muon and weights.ndim > 1 and len(weights) >= _NARROWEST_HIDDEN_LAYER
        }
        others = {name: weights for name, weights in self._parameters.items() if name not in self._matrices}
        self.parts: list[tuple[list[str], torch.optim.Optimizer]] = [
            (list(others), torch.optim.AdamW(others.values(), weight_decay=0 if muon else decay))
        ]
        if self._matrices:
            matrices = list(self._matrices.values())
            optimiser = torch.optim.Muon(matrices, weight_decay=decay, momentum=0.9, adjust_lr_fn="match_rms_adamw")
            self.parts.append((list(self._matrices), optimiser))

    def step(self, rate: float) -> None:
        for name, matrix in self._matrices.items():
            gradient = self._parameters[name].grad
            matrix.grad = None if gradient is None else gradient.reshape(matrix.shape)
        for _, optimiser in self.parts:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()


def _store(network: nn.Module, optimiser: _Optimiser, path: Path, kind: str, epoch: int) -> None:
    moments = {
        f"{names[index]}/{key}": value
        for names, part in optimiser.parts
        for index, own in part.state_dict()["state"].items()
        for key, value in own.items()
    }
    write_tensors(path, f"{kind} checkpoint", {**network.state_dict(), **moments}, epoch=epoch)


def _restore(network: nn.Module, optimiser: _Optimiser, path: Path, kind: str) -> int:
    """Take up the state that `_store` left, and return its epoch."""
    tensors, metadata = read_tensors(path, f"{kind} checkpoint")
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    for names, part in optimiser.parts:
        state = part.state_dict()
        for index, name in enumerate(names):
            own = {key.rpartition("/")[2]: value for key, value in tensors.items() if key.startswith(f"{name}/")}
            state["state"][index] = own
        part.load_state_dict(state)
    return int(metadata["epoch"])
