from contextlib import nullcontext

import pytest
import torch

from regcore import InputError, RegcoreError, running


@pytest.fixture
def touched(monkeypatch):
    """The calls that reach a stand-in for two GPUs."""
    calls = []
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: 0,
        "device": lambda device: calls.append(("enter", device.index)) or nullcontext(),
        "manual_seed": lambda seed: calls.append(("seed", seed)),
        "manual_seed_all": lambda seed: calls.append(("seed all", seed)),
        "get_rng_state": lambda index: calls.append(("save", index)),
        "set_rng_state": lambda state, index: calls.append(("restore", index)),
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, function)
    return calls


def test_only_the_device_in_use_is_seeded(touched):
    with running(device="cpu", seed=3):
        assert torch.initial_seed() == 3
    assert touched == []
    with running(device="cuda:1", seed=3) as context:
        assert context.device == torch.device("cuda", 1)
    assert touched == [("save", 1), ("enter", 1), ("seed", 3), ("restore", 1)]


@pytest.mark.parametrize(
    "options",
    [{"device": "cuda:2"}, {"device": "cuda:-1"}, {"device": 0}, {"threads": 10**6}, {"threads": "2"}, {"seed": 0.5}],
)
def test_an_absurd_argument_gets_a_message(touched, options):
    with pytest.raises(InputError, match=next(iter(options))), running(**options):
        pass


def test_a_lack_of_memory_gets_a_message():
    with pytest.raises(RegcoreError, match="not enough memory"), running(device="cpu"):
        torch.empty(2**58)
