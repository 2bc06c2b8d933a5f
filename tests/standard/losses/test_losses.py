import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.stats import entropy, norm
from skimage.metrics import normalized_mutual_information

from regcore import InputError, Loss, TakesWeights, parse
from regcore.testing import check_loss
from regcore_standard.losses import ENTRIES
from regcore_standard.losses.huber import Huber
from regcore_standard.losses.l1 import L1
from regcore_standard.losses.l2 import L2
from regcore_standard.losses.lncc import LNCC
from regcore_standard.losses.low_rank import LowRank
from regcore_standard.losses.nmi import NMI
from regcore_standard.losses.pseudo_huber import PseudoHuber
from regcore_standard.losses.weighting import weighted_loss
from tests.standard.solvers.scenes import loss_table


def noise(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("name", [entry.name for entry in ENTRIES])
def test_conforms_and_takes_weights(name):
    loss = parse(Loss, loss_table(name))
    assert isinstance(loss, TakesWeights)
    check_loss(loss)


def test_a_sum_weighs_its_terms_and_has_their_window():
    fixed, moved = noise(2, 2, 30, 16)
    loss = parse(Loss, {"use": "sum", "terms": {"l1": {}, "edges": {"use": "lncc", "window": 4}}, "weights": {"l1": 3}})
    assert loss.window == 4
    assert loss(fixed, moved) == pytest.approx(3 * L1()(fixed, moved) + LNCC()(fixed, moved))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"terms": {}}, "no terms"),
        ({"terms": {"nmi": {}}, "weights": {"mni": 1}}, "no term.*nmi"),
        ({"terms": {"nmi": {}}, "weights": {"nmi": -1}}, "at least 0"),
        ({"terms": {"lncc": {}, "wide": {"use": "lncc", "window": 5}}}, "one window"),
    ],
)
def test_a_sum_that_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        parse(Loss, {"use": "sum"} | options)


def test_a_loss_without_weights_gets_samples_in_proportion_to_them():
    fixed, moved = noise(2, 2, 4, 3)
    weights = torch.tensor([[2.0, 0, 1, 1], [0, 0, 1, 3]])
    found = weighted_loss(lambda first, second: (first - second).abs().mean(), fixed, moved, weights)
    assert found == pytest.approx(L1()(fixed, moved, weights))


def test_differences_have_their_textbook_values():
    fixed, moved = torch.tensor([[[0.5], [0.5]]]), torch.tensor([[[0.52], [0.2]]])
    assert L1()(fixed, moved) == pytest.approx(0.16)
    assert L2()(fixed, moved) == pytest.approx(0.0452)
    assert Huber(delta=0.05)(fixed, moved) == pytest.approx((0.02**2 / 0.1 + 0.3 - 0.025) / 2)
    assert PseudoHuber(delta=0.4)(fixed, moved) == pytest.approx((np.hypot(0.02, 0.4) + 0.5) / 2 - 0.4, abs=1e-6)


@pytest.mark.parametrize("power", [1, 2])
def test_lncc_is_pearsons_correlation_in_each_patch(power):
    fixed = noise(1, 20, 9)
    moved = 0.3 * fixed + noise(1, 20, 9, seed=1)
    expected = 1 - np.mean(
        [np.corrcoef(a, b)[0, 1] ** power for a, b in zip(fixed[0].tolist(), moved[0].tolist(), strict=True)]
    )
    assert LNCC(noise=1e-6, squared=power == 2)(fixed, moved) == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 1000))
def test_lncc_ignores_each_patchs_brightness_contrast_and_sign(seed):
    fixed, gain = noise(2, 30, 27, seed=seed), noise(2, 30, 1, seed=seed + 1) - 0.5
    assert LNCC(noise=1e-4)(fixed, (gain + gain.sign()) * fixed + gain) < 1e-4


def test_nmi_with_a_narrow_window_is_the_histograms():
    fixed = (noise(1, 4000, 1) * 8).floor()
    moved = (fixed + (noise(1, 4000, 1, seed=1) * 3).floor()) % 8
    expected = 2 - normalized_mutual_information(fixed.numpy(), moved.numpy(), bins=8)
    assert NMI(bins=8, sigma_bins=0.1)(fixed / 7, moved / 7) == pytest.approx(expected, abs=1e-4)


def test_nmi_is_lowest_where_another_contrast_lines_up():
    x = torch.linspace(0, 20, 3000)[None, :, None]
    shifts = [-0.4, -0.2, 0.0, 0.2, 0.4]
    losses = [NMI()(0.5 + x.sin() / 2, (x + shift).sin().square()) for shift in shifts]
    assert losses[0] > losses[1] > losses[2] < losses[3] < losses[4]


def test_nmi_keeps_a_histogram_for_each_frame():
    fixed = noise(1, 500, 1)
    assert NMI()(fixed.expand(2, -1, -1), torch.cat([fixed, 1 - fixed])) == pytest.approx(
        NMI()(fixed, fixed).item(), abs=1e-5
    )


def test_low_rank_counts_the_patterns_that_frames_mix_whatever_their_signs():
    first, second = noise(2, 1, 20_000, 1)
    gains = torch.tensor([-1.0, 0.5, 2.0])[:, None, None]
    one_pattern = np.log(1 + 4 / 0.01) / (4 * np.log(101))
    assert LowRank()(first.expand(3, -1, -1), gains * first + 1) == pytest.approx(one_pattern, abs=1e-3)
    assert one_pattern < LowRank()(first.expand(3, -1, -1), gains * first + second) < 0.6
    assert LowRank()(first.expand(3, -1, -1), noise(3, 20_000, 1, seed=1)) == pytest.approx(1, abs=1e-3)


def test_nmis_window_is_a_gaussian_of_the_stated_width():
    fixed, moved = noise(2, 1, 50, 1)
    rows, columns = (norm.pdf(np.arange(6), 5 * values[0].numpy(), 0.7) for values in (fixed, fixed * moved))
    joint = (rows / rows.sum(axis=1, keepdims=True)).T @ (columns / columns.sum(axis=1, keepdims=True))
    expected = 2 - (entropy(joint.sum(axis=0)) + entropy(joint.sum(axis=1))) / entropy(joint.ravel())
    assert NMI(bins=6, sigma_bins=0.7)(fixed, fixed * moved) == pytest.approx(expected, abs=1e-5)


def test_low_rank_leaves_out_a_sample_that_any_frame_lacks():
    fixed, moved, weights = noise(1, 40, 1).expand(2, -1, -1), noise(2, 40, 1, seed=1), torch.ones(2, 40)
    weights[0, :10] = 0
    assert LowRank()(fixed, moved, weights) == pytest.approx(LowRank()(fixed[:, 10:], moved[:, 10:]).item(), abs=1e-6)
