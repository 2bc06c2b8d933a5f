"""Comparing groups, and two readings of the same subjects. NaN is a missing value; intervals are 95%."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from regcore import Array

_UPPER_TAIL = 0.975
LIMITS_SD = 1.96  # 95% of a normal distribution (Bland and Altman 1986)
_MAD_TO_SD = 1.4826  # for a normal distribution
_OUTLIER_SCORE = 3.5  # Iglewicz and Hoaglin's bound on the modified z-score
_LEAST_EXPECTED = 5  # Cochran's rule for the χ² approximation
_RANDOM_TABLES = 9999
WELCH, WELCH_ANOVA = "Welch's t test", "Welch's analysis of variance"
FISHER, CHI_SQUARED, MONTE_CARLO = "Fisher's exact test", "Pearson's χ² test", "a Monte Carlo χ² test"


@attrs.frozen
class Moments:
    n: int
    mean: float
    sd: float
    """With n − 1 degrees of freedom."""

    @classmethod
    def of(cls, values: ArrayLike) -> Moments:
        known = _known(values)
        n = len(known)
        if n > 1 and not np.ptp(known):  # rounding would leave an SD of 1e-14, and with it a tiny p
            return cls(n, float(known[0]), 0.0)
        return cls(n, float(known.mean()) if n else math.nan, float(known.std(ddof=1)) if n > 1 else math.nan)


@attrs.frozen
class Estimate:
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    """Two-sided, against zero."""


def welch(group: ArrayLike, control: ArrayLike) -> Estimate:
    """The difference of two samples' means, with no assumption of equal variances (Welch 1947)."""
    own, other = Moments.of(group), Moments.of(control)
    if min(own.n, other.n) < 2 or own.sd == other.sd == 0:
        return Estimate(own.mean - other.mean)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one sample may well be constant
        test = stats.ttest_ind(_known(group), _known(control), equal_var=False)
    return Estimate(own.mean - other.mean, *map(float, (*test.confidence_interval(), test.pvalue)))


def welch_anova(samples: Sequence[ArrayLike]) -> float:
    """The p of equal means in k samples, with no assumption of equal variances (Welch 1951)."""
    found = [moments for sample in samples if (moments := Moments.of(sample)).n]
    if (k := len(found)) < 2 or not all(moments.sd > 0 for moments in found):
        return math.nan
    n, mean, sd = np.array([attrs.astuple(moments) for moments in found]).T
    weights = n / sd**2
    spread = (np.square(1 - weights / weights.sum()) / (n - 1)).sum() / (k**2 - 1)
    between = weights @ np.square(mean - np.average(mean, weights=weights)) / (k - 1)
    return float(stats.f.sf(between / (1 + 2 * (k - 2) * spread), k - 1, 1 / (3 * spread)))


def independence(counts: ArrayLike) -> tuple[str, float]:
    """The test that suits a table of (categories, groups) counts, and its p."""
    table = np.asarray(counts)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return "", math.nan
    if table.shape == (2, 2):
        return FISHER, float(stats.fisher_exact(table).pvalue)
    test = stats.chi2_contingency(table)
    if test.expected_freq.min() >= _LEAST_EXPECTED:
        return CHI_SQUARED, float(test.pvalue)
    drawn = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(_RANDOM_TABLES)
    further = (np.square(drawn - test.expected_freq) / test.expected_freq).sum(axis=(1, 2)) >= test.statistic - 1e-9
    return MONTE_CARLO, float((1 + further.sum()) / (1 + _RANDOM_TABLES))


def bias(differences: ArrayLike) -> Estimate:
    """The mean of paired differences, with Student's interval."""
    found = Moments.of(differences)
    if not found.sd > 0:
        return Estimate(found.mean)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # they may differ by rounding alone
        test = stats.ttest_1samp(_known(differences), 0)
    return Estimate(found.mean, *map(float, (*test.confidence_interval(), test.pvalue)))


def _known(values: ArrayLike) -> Array:
    numbers = np.asarray(values, float)
    return np.asarray(numbers[np.isfinite(numbers)])


def icc(ratings: ArrayLike) -> Estimate:
    """ICC(2,1) of (n subjects, k readers): absolute agreement of single readings (Shrout and Fleiss 1979).

    From the mean squares of subjects, readers and error, it is (S − E) / (S + (k − 1)E + k(R − E)/n).
    """
    table = np.asarray(ratings, float)
    table = table[np.isfinite(table).all(axis=1)]
    n, k = table.shape
    if n < 3 or not np.ptp(table.mean(axis=1)):
        return Estimate()
    subjects, readers = k * table.mean(axis=1).var(ddof=1), n * table.mean(axis=0).var(ddof=1)
    residuals = table - table.mean(axis=1, keepdims=True) - table.mean(axis=0) + table.mean()
    error = np.square(residuals).sum() / ((n - 1) * (k - 1))
    value = float((subjects - error) / (subjects + (k - 1) * error + k * (readers - error) / n))
    if math.isclose(value, 1):
        return Estimate(1.0, 1.0, 1.0)
    # Satterthwaite's degrees of freedom for the mixture of the readers' and the error's mean squares.
    of_readers, of_error = k * value * readers, (n * (1 + (k - 1) * value) - k * value) * error
    freedom = (k - 1) * (n - 1) * (of_readers + of_error) ** 2 / ((n - 1) * of_readers**2 + of_error**2)
    rest = k * readers + (k * n - k - n) * error
    scaled = (subjects / stats.f.ppf(_UPPER_TAIL, n - 1, freedom), subjects * stats.f.ppf(_UPPER_TAIL, freedom, n - 1))
    return Estimate(value, *(float(n * (square - error) / (rest + n * square)) for square in scaled))


def robust_scores(values: Array) -> tuple[Array, float]:
    """Each value's distance from the median in SDs, as the median absolute deviation gives them, and the median."""
    median = float(np.nanmedian(values))
    spread = _MAD_TO_SD * np.nanmedian(np.abs(values - median))
    return np.nan_to_num(np.abs(values - median) / spread) if spread else np.zeros(len(values)), median


def outlier_limit(n: int) -> float:
    """The bound on the robust scores of n values, widened like Student's t, as few values give a poor SD."""
    return float(stats.t.isf(stats.norm.sf(_OUTLIER_SCORE), n))
