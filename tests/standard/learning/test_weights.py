import pytest
import torch
from safetensors.torch import save_file

from regcore import InputError, Trainable, components_of, load_spec, registry
from regcore_dtcmr.texture.unet import SHIPPED, VelocityNetwork
from regcore_standard.learning.weights import read_tensors, trained, write_tensors


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*.safetensors")) < 5e6


@pytest.mark.parametrize("name", ["noisy", "denoised", "texture"])
def test_the_shipped_weights_were_trained_by_the_spec_beside_them(name):
    spec = load_spec(SHIPPED / f"{name}.toml", {"segmenter": False})
    parts = [part for part in components_of(spec) if isinstance(part, Trainable)]
    assert len(parts) == len(list((SHIPPED / name).glob("*.safetensors")))
    for part in parts:
        kind = registry().entry_of(type(part)).name
        _, metadata = read_tensors(SHIPPED / name / f"{kind}.safetensors", kind)
        assert 0 < int(metadata["epoch"]) <= part.training.epochs


def test_equal_weights_give_equal_bytes(tmp_path):
    paths = [tmp_path / f"{copy}.safetensors" for copy in range(8)]
    for path in paths:
        write_tensors(path, "toy", {"a": torch.ones(3), "b": torch.zeros(2)}, seed=0, epoch=10)
    assert len({path.read_bytes() for path in paths}) == 1
    assert read_tensors(paths[0], "toy")[1] == {"network": "toy", "format_version": "1", "seed": "0", "epoch": "10"}


def test_a_file_with_a_key_for_each_fact_opens(tmp_path):
    facts = {"network": "toy", "format_version": "1", "epoch": "3"}
    save_file({"a": torch.ones(3)}, tmp_path / "toy.safetensors", facts)
    tensors, read = read_tensors(tmp_path / "toy.safetensors", "toy")
    assert (tensors["a"].tolist(), read) == ([1, 1, 1], facts)


def spoiled(path, **changes):
    write_tensors(path, "unet", VelocityNetwork().state_dict() | changes)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "there is no weights file"),
        (lambda path: path.write_text("text"), "cannot be read as a safetensors file"),
        (lambda path: torch.save(VelocityNetwork().state_dict(), path), "cannot be read as a safetensors file"),
        (lambda path: save_file({"layer": torch.ones(2)}, path), "weights for another network"),
        (
            lambda path: write_tensors(path, "contrast-vae", {}),
            "weights for the network 'contrast-vae', not for 'unet'",
        ),
        (lambda path: save_file({"layer": torch.ones(2)}, path, {"regcore": "[1"}), "cannot be read as a safetensors"),
        (lambda path: spoiled(path, extra=torch.ones(2)), "the layers in .* are not those of 'unet'"),
        (lambda path: spoiled(path, **{"unet.head.bias": torch.full([10], torch.nan)}), "not finite"),
    ],
)
def test_wrong_weights_get_their_cause_and_a_remedy(write, cause, tmp_path):
    path = tmp_path / "weights.safetensors"
    write(path)
    with pytest.raises(InputError, match=f"{cause}.*regcore train"):
        trained(VelocityNetwork(), path)
