"""A cohort's groups against their control, and its measures against the user's own readings."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regcore import CYCLE_PERCENT, Array, InputError, suggest
from regcore_cohort.columns import filled
from regcore_cohort.manifest import Manifest
from regcore_cohort.pooling import Pooled
from regcore_cohort.statistics import LIMITS_SD, Estimate, Moments, bias, icc, welch, welch_anova

EVERYONE = "all"
MAX_GROUPS = 12
Groups = Mapping[str, Array]
"""Each group's places among the rows. The control comes first."""


@attrs.frozen(eq=False, kw_only=True)
class Agreement:
    column: str
    measure: str
    measured: Array
    readings: Array
    """Like `measured`, with a place for each row."""

    @property
    def differences(self) -> Moments:
        return Moments.of(self.measured - self.readings)

    @property
    def limits(self) -> tuple[float, float]:
        found = self.differences
        return found.mean - LIMITS_SD * found.sd, found.mean + LIMITS_SD * found.sd

    def row(self, flagged: Array) -> dict[str, Any]:
        found, (low, high) = self.differences, self.limits
        shift, correlation = bias(self.measured - self.readings), icc(np.c_[self.measured, self.readings])
        return {
            "column": self.column,
            "measure": self.measure,
            "n": found.n,
            "flagged": int((flagged & np.isfinite(self.measured - self.readings)).sum()),
            "bias": shift.value,
            "bias_low": shift.low,
            "bias_high": shift.high,
            "sd": found.sd,
            "limit_low": low,
            "limit_high": high,
            "icc": correlation.value,
            "icc_low": correlation.low,
            "icc_high": correlation.high,
        }


def groups_of(manifest: Manifest) -> Groups:
    """Cells that differ only in case, spacing or a full stop are one group. A subject with an empty cell is in none."""
    if not manifest.group:
        return {EVERYONE: np.arange(len(manifest.members))}
    keys, names = categories(manifest.columns()[manifest.group])
    if not 0 < len(names) <= MAX_GROUPS:
        raise InputError(f"the column {manifest.group!r} has {len(names):,} values; --group takes 1 to {MAX_GROUPS}")
    control = _group_key(manifest.control) or next(iter(names))
    if control not in names:
        raise InputError(f"--control {manifest.control!r} is no group; {suggest(control, names)}")
    return {names[key]: np.flatnonzero(keys == key) for key in dict.fromkeys([control, *names])}


def categories(cells: Sequence[str]) -> tuple[Array, dict[str, str]]:
    """Each cell's key, which is "" for a missing one, and each key as it was first spelt."""
    keys = np.array([_group_key(filled(cell)) for cell in cells], object)
    names: dict[str, str] = {}
    for key, cell in zip(keys, cells, strict=True):
        if key:
            names.setdefault(key, " ".join(cell.split()))
    return keys, names


def _group_key(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def compared(values: Array, groups: Groups) -> dict[str, tuple[Moments, Estimate]]:
    """Each group's moments, and its difference from the control."""
    (control, first), *others = ((name, values[places]) for name, places in groups.items())
    differences = {name: (Moments.of(own), welch(own, first)) for name, own in others}
    return {control: (Moments.of(first), Estimate())} | differences


def group_rows(pooled: Pooled, groups: Groups, flagged: Array) -> list[dict[str, Any]]:
    control = next(iter(groups))
    return [
        {"measure": measure, "region": region, "group": name, "n": own.n}
        | {"flagged": int((flagged & np.isfinite(values))[groups[name]].sum()), "mean": own.mean, "sd": own.sd}
        | {"control": "" if name == control else control, "difference": difference.value}
        | {"difference_low": difference.low, "difference_high": difference.high, "p": difference.p}
        | overall
        for (measure, region), values in pooled.regional.items()
        for overall in [{"overall_p": welch_anova([values[own] for own in groups.values()])} if len(groups) > 2 else {}]
        for name, (own, difference) in compared(values, groups).items()
    ]


def mean_curves(pooled: Pooled, groups: Groups) -> dict[str, dict[str, list[Moments]]]:
    """By measure and by group, at each of `CYCLE_PERCENT`."""
    return {
        measure: {name: [Moments.of(samples) for samples in curves[places].T] for name, places in groups.items()}
        for measure, curves in pooled.curves.items()
    }


def mean_curve_rows(means: Mapping[str, Mapping[str, Sequence[Moments]]]) -> list[dict[str, Any]]:
    return [
        {"measure": measure, "group": name, "cycle_percent": percent} | attrs.asdict(moments)
        for measure, by_group in means.items()
        for name, curve in by_group.items()
        for percent, moments in zip(CYCLE_PERCENT, curve, strict=True)
    ]
