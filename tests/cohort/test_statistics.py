"""Against closed forms, and the worked examples of the papers."""

import math

import numpy as np
import pytest

from regcore_cohort.comparing import Agreement
from regcore_cohort.statistics import (
    CHI_SQUARED,
    FISHER,
    MONTE_CARLO,
    bias,
    icc,
    independence,
    outlier_limit,
    robust_scores,
    welch,
    welch_anova,
)

# Shrout and Fleiss 1979, table 2: six targets, four judges.
JUDGED = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
# Bland and Altman 1986: peak expiratory flow by two meters, in l/min.
WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def test_welchs_interval_has_satterthwaites_degrees_of_freedom():
    """Against a constant control they are the group's own, 2, for which tables give t = 4.303."""
    found, error = welch([1, 2, 6, np.nan], [1, 1, 1, 1]), math.sqrt(7 / 3)
    assert (found.value, found.low, found.high) == pytest.approx((2, 2 - 4.303 * error, 2 + 4.303 * error), abs=1e-3)
    t = 2 / error
    assert found.p == pytest.approx(1 - t / math.sqrt(2 + t**2))


def test_the_icc_is_that_of_shrout_and_fleiss():
    """The interval is that of R's psych::ICC."""
    found = icc([*JUDGED, [1, 2, 3, np.nan]])
    assert (found.value, found.high) == pytest.approx((0.29, 0.76), abs=0.005)
    assert found.low == pytest.approx(0.019, abs=0.0005)


def test_the_limits_are_those_of_bland_and_altman():
    flows = Agreement(column="mini", measure="flow", measured=np.array(WRIGHT, float), readings=np.array(MINI, float))
    row = flows.row(np.arange(17) < 2)
    assert (row["n"], row["flagged"]) == (17, 2)
    assert (row["bias"], row["sd"]) == pytest.approx((-2.1, 38.8), abs=0.05)
    assert (row["bias_low"], row["bias_high"]) == pytest.approx((-22.0, 17.8), abs=0.06)
    assert (row["limit_low"], row["limit_high"]) == pytest.approx((-2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8), abs=0.1)


def test_a_constant_offset_lowers_the_icc():
    values = np.arange(5.0)
    assert icc(np.c_[values, values]).value == 1
    assert icc(np.c_[values, values + 2]).value == pytest.approx(5 / (5 + 4))


@pytest.mark.parametrize("values", [[], [1.0], [0.1, 0.1, 0.1]])
def test_too_little_gives_no_interval(values):
    assert math.isnan(welch(values, [2.0, 2.0]).low)
    assert math.isnan(bias(values).low)
    assert math.isnan(icc(np.c_[values, values]).value)


def test_welchs_analysis_of_variance_is_statsmodels_and_for_two_groups_his_t_test():
    samples = [[1, 2, 4, 3], [5, 9, 7, np.nan], [2, 8, 20, 11, 6]]
    assert welch_anova([*samples, []]) == pytest.approx(0.041010794)  # its anova_oneway, with use_var="unequal"
    assert welch_anova(samples[:2]) == pytest.approx(welch(*samples[:2]).p)
    assert np.isnan(welch_anova([*samples, [5]]))


def test_counts_get_the_test_that_suits_them():
    assert independence([[3, 0, 0], [0, 3, 0]]) == (FISHER, pytest.approx(2 / 20))
    assert independence([[10, 20, 30], [30, 20, 10]]) == (CHI_SQUARED, pytest.approx(np.exp(-10)))  # χ² is 20
    # Of the 15 ways to choose two of six subjects, three take a whole group.
    assert independence([[2, 0, 0], [0, 2, 2]]) == (MONTE_CARLO, pytest.approx(3 / 15, abs=0.015))


@pytest.mark.parametrize("n", [5, 8, 30])
def test_few_normal_values_are_outliers_in_a_group_of_any_size(n):
    scores = [robust_scores(group)[0] for group in np.random.default_rng(0).normal(size=(6000 // n, n))]
    assert np.mean(np.array(scores) > outlier_limit(n)) < 0.02
