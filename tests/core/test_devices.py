"""The code path that CUDA takes, on a simulated device. It shows where tensors live, and nothing about speed."""

import numpy as np
import pytest
import torch

import regcore
from regcore import Context, Study
from regcore.steps import resample, solve
from regcore.testing import example_series
from regcore_dtcmr.simulator.case import simulate
from tests.accelerator import simulated_accelerator


def diffusion():
    return simulate(1, shape=(40, 40), frames=14, pixel_mm=3.0, corrupted=0).series()


def optimiser(model, loss, regularizer):
    stage = {"model": model, "loss": loss, "regularizers": {regularizer: {}}, "steps": 2}
    return {"stages": {"optimiser": stage}}, {}, example_series


CASES = {
    "cine stack": ("cine", {"stages.track.steps": 2}, example_series),
    "cine slice": ("cine", {"stages.track.steps": 2}, lambda: example_series(2)),
    "warppinn": ("warppinn-ff", {"stages.fit.steps": 2}, example_series),
    "pair": ("pair", {"stages.affine.steps": 2, "stages.deform.steps": 2}, lambda: example_series(frames=2)),
    "dtcmr": ("dtcmr", {}, diffusion),
    "dtcmr-rigid": ("dtcmr-rigid", {}, diffusion),
    "dtcmr-texture": ("dtcmr-texture", {}, diffusion),
    "rigid": optimiser("rigid", "huber", "bending"),
    "spline": optimiser("bspline", "lncc", "neo-hookean"),
    "velocity": optimiser("bspline-velocity", "nmi", "velocity-l2"),
}


def test_the_simulated_device_is_as_strict_as_cuda():
    with simulated_accelerator() as device:
        remote = torch.ones(3, device=device)
        assert (2 * remote).cpu().tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            remote + torch.ones(3)
        with pytest.raises((RuntimeError, TypeError)):
            remote.numpy()


@pytest.mark.parametrize("case", CASES)
def test_another_device_gives_what_the_cpu_gives(case):
    source, overrides, make_series = CASES[case]
    spec, series = regcore.load_spec(source, overrides), make_series()

    def registered_on(device):
        torch.manual_seed(0)
        study = Study.of(series)
        return resample(spec, study, solve(spec, study, Context(device=device))[0])["main"].registered

    with simulated_accelerator() as device:
        remote = registered_on(device)
    np.testing.assert_allclose(remote, registered_on("cpu"), atol=0.01 * series.stack().max())
