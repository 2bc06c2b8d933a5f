import nibabel
import numpy as np
import pytest
import torch
from regcore_tukey.loss import Tukey
from regcore_tukey.metric import LargestMove

import regcore
from regcore.testing import check_loss, example_series
from regcore_bench import Case, Outcome


def test_the_loss_conforms():
    check_loss(Tukey())


def test_small_differences_pull_like_least_squares_and_large_ones_not_at_all():
    moved = torch.tensor([[[0.01], [0.9]]], requires_grad=True)
    Tukey(cutoff=0.5)(torch.zeros(1, 2, 1), moved).backward()
    assert moved.grad.flatten().tolist() == pytest.approx([0.01 / 2, 0], abs=1e-5)


@pytest.fixture
def drift(tmp_path):
    """A ring that moves 1 mm between two frames."""
    series = example_series(2, frames=2)
    nibabel.save(nibabel.Nifti1Image(np.stack(series.frames, -1), series.grid.affine), tmp_path / "drift.nii")
    return Case(name="drift", inputs=(tmp_path / "drift.nii",))


def test_the_preset_finds_the_drift(drift, tmp_path):
    result = regcore.run("tukey", *drift.inputs, out=tmp_path / "result")
    grid = drift.series.grid
    on_ring = grid.centre + 12 * grid.basis[0]
    np.testing.assert_allclose(result.move_points([on_ring])[1, 0] - on_ring, grid.basis[0], atol=0.3)


def test_the_metric_measures_a_known_shift(drift, tmp_path):
    shift = regcore.run("tukey", *drift.inputs, out=tmp_path / "result", overrides={"stages.fit.model": "translation"})
    assert LargestMove().score(Outcome(drift, shift))["largest_move_mm"] == pytest.approx(1, abs=0.1)
    assert LargestMove().score(Outcome(drift, None))["largest_move_mm"] < 1e-4
