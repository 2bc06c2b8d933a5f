"""The conformance checks must catch the mistakes that they are for."""

import pytest
import torch

from regcore import component, registry
from regcore.testing import check_loss, check_minimiser, check_model, check_preprocessor, check_sampler, check_segmenter
from tests.core.toys import Stretching, Threshold


class StartsOff(Stretching):
    def displacement(self, local, frames):
        return super().displacement(local, frames) + 1


class WrongJacobian(Stretching):
    def with_gradient(self, local, frames):
        displacement = self.displacement(local, frames)
        return displacement, torch.diag_embed(0 * displacement)


class Forgetful(Stretching):
    def __init__(self, model, domain):
        super().__init__(model, domain)
        self.unsaved = 1 + torch.rand(())

    def displacement(self, local, frames):
        return super().displacement(local, frames) * self.unsaved


FAULTS = {"identity": StartsOff, "finite differences": WrongJacobian, "saved and loaded": Forgetful}


@component
class Faulty:
    fault: str = "identity"

    def build(self, domain):
        return FAULTS[self.fault](self, domain)

    def __call__(self, fixed, moved):
        return (fixed - moved).square().mean().sqrt()

    def prepare(self, series, context):
        return lambda: torch.tensor(series.grid.centre).float() + torch.rand(9, 3)

    def segment(self, series, context):
        return None

    def steps(self, objective, parameters, count, step_size):
        yield objective().item()

    def process(self, series, context):
        series.frames[0][:] *= 2
        return series


registry().add("model", "toy-faulty", Faulty)


def test_sound_components_pass():
    check_segmenter(Threshold())
    check_segmenter(Threshold(level=1000))
    check_minimiser(registry().load("minimiser", "lbfgs")())


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_model_is_caught(fault):
    with pytest.raises(AssertionError, match=fault):
        check_model(Faulty(fault=fault))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (check_loss, "not finite"),
        (check_sampler, "same seed"),
        (check_preprocessor, "changes the frames"),
        (check_segmenter, "no note"),
        (check_minimiser, "towards the minimum"),
    ],
)
def test_other_faults_are_caught(check, message):
    with pytest.raises(AssertionError, match=message):
        check(Faulty())
