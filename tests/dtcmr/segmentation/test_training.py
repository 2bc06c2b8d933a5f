import attrs
import numpy as np
import pytest
import torch

from regcore import InputError, Labels, load_spec
from regcore_dtcmr.segmentation.examples import SimulatedMeans
from regcore_dtcmr.segmentation.network import WallNetwork
from regcore_dtcmr.simulator.case import simulate
from regcore_heart.structures import STRUCTURES
from regcore_standard.learning.training import train
from regcore_standard.learning.weights import trained


@pytest.fixture(scope="module")
def cases():
    simulated = [simulate(seed, frames=7, corrupted=0) for seed in range(2)]
    return [attrs.evolve(case.series(), labels=Labels(case.labels, STRUCTURES)) for case in simulated]


def test_examples_mostly_show_a_wall_brighter_than_its_blood(cases):
    torch.manual_seed(0)
    images, shares = SimulatedMeans(cases).draw(32, np.random.default_rng(0))
    assert images.isfinite().all()
    assert shares.min() > -1e-5
    _, _, wall, blood = ((images * shares).sum((2, 3)) / shares.sum((2, 3))).T
    assert 0.55 < (wall > blood).float().mean() < 1


def test_training_writes_weights_that_its_spec_uses(cases, tmp_path):
    schedule = {"from_scratch": True, "steps_per_epoch": 10, "batch_size": 2, "learning_rate": 3e-3}
    result = train("dtcmr", *cases, out=tmp_path, epochs=1, overrides={"segmenter.training": schedule})
    assert trained(WallNetwork(), load_spec(result.spec).segmenter.weights).unet.head.weight.any()


def test_training_needs_labels(cases, tmp_path):
    with pytest.raises(InputError, match="--labels"):
        train("dtcmr", *(attrs.evolve(case, labels=None) for case in cases), out=tmp_path)
