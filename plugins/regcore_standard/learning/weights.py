"""Weights files: safetensors that say which network they belong to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from regcore import InputError, staged_file

FORMAT_VERSION = "1"
_FACTS = "regcore"  # the one metadata key, which holds JSON: safetensors writes several keys in a random order


class Network(nn.Module):
    """A network whose weights are stored under a name."""

    kind: ClassVar[str]
    shipped: ClassVar[Path]
    """The folder of the sets of weights that come with the package, a folder each."""


N = TypeVar("N", bound=Network)


def trained(network: N, weights: str | Path) -> N:
    """`network`, ready for use, with the weights of a shipped set, a file, or a folder that training wrote."""
    path = weights if isinstance(weights, Path) else network.shipped / weights
    load_weights(network, path / f"{network.kind}.safetensors" if path.is_dir() else path)
    return network.eval()


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], **facts: object) -> None:
    """Write the tensors of a network of some `kind`, with facts such as its epoch, which are stored as text.

    Equal arguments give equal bytes. `path` is replaced in one step, so that an interruption leaves the old file whole.
    """
    metadata = {name: str(value) for name, value in facts.items()} | {"format_version": FORMAT_VERSION, "network": kind}
    content = save(
        {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()},
        metadata={_FACTS: json.dumps(metadata, sort_keys=True)},
    )
    with staged_file(path) as staged:
        staged.write_bytes(content)


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the facts of a file that was written for `kind`."""
    remedy = f"give the {kind}.safetensors that `regcore train` wrote"
    if not path.is_file():
        raise InputError(f"there is no weights file at {path}; {remedy}")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}  # files of regcore 0.2 have a key for each fact
            metadata = dict(json.loads(metadata[_FACTS])) if _FACTS in metadata else metadata
            if metadata.get("network") != kind:
                owner = f"the network {metadata['network']!r}" if "network" in metadata else "another network"
                raise InputError(f"{path} holds weights for {owner}, not for {kind!r}; {remedy}")
            if metadata.get("format_version") != FORMAT_VERSION:
                raise InputError(
                    f"{path} has weights format {metadata.get('format_version')} and this version reads "
                    f"format {FORMAT_VERSION}; train again, or use the version that wrote it"
                )
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, metadata
    except (OSError, SafetensorError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a safetensors file ({error}); {remedy}") from error


def load_weights(network: Network, path: Path) -> dict[str, str]:
    """Fill `network` from a file, and return the file's metadata."""
    kind = network.kind
    tensors, metadata = read_tensors(path, kind)
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if shapes != {name: tensor.shape for name, tensor in tensors.items()}:
        raise InputError(f"the layers in {path} are not those of {kind!r}; make it again with `regcore train`")
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are not finite; make it again with `regcore train`")
    network.load_state_dict(tensors)
    return metadata


def learning_in_words(weights: str | Path, shipped: str) -> str:
    """What a network learnt from, for the methods paragraph. That is known only of the shipped weights."""
    return "has weights that were supplied for this run" if isinstance(weights, Path) else f"learnt from {shipped}"
