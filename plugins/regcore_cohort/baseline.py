"""A paper's first table: the user's own columns and the main measures, by group, of the analysed subjects."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from regcore import Array, InputError, title_of
from regcore_cohort.columns import filled, numbers_in
from regcore_cohort.comparing import MAX_GROUPS, Groups, categories
from regcore_cohort.formatting import p_value, writer
from regcore_cohort.rows import SubjectRow
from regcore_cohort.statistics import WELCH, WELCH_ANOVA, Moments, independence, welch, welch_anova

_CODES, _MOST_CODES = range(10), 5  # so few values, all single digits, are categories such as sex or a class
_log = logging.getLogger(__name__)


@attrs.frozen
class BaselineRow:
    variable: str
    cells: Sequence[str]
    """One for each group."""
    p: str = ""
    test: str = ""


def baseline_table(
    rows: Sequence[SubjectRow], values: Mapping[str, Array], groups: Groups, group_column: str
) -> dict[str, list[str]]:
    groups = {
        name: np.array([place for place in places if rows[place].state.ok], int) for name, places in groups.items()
    }
    lines = [line for name in rows[0].columns if name != group_column for line in _of_column(name, rows, groups)]
    lines += [_of_numbers(title_of(measure), measure, own, groups) for measure, own in values.items()]
    if not lines:
        return {}
    table = {"variable": [line.variable for line in lines]}
    for index, (name, places) in enumerate(groups.items()):
        table[f"{name} (n = {len(places)})"] = [line.cells[index] for line in lines]
    if len(groups) > 1:
        table |= {"p": [line.p for line in lines], "test": [line.test if line.p else "" for line in lines]}
    return table


def _of_column(name: str, rows: Sequence[SubjectRow], groups: Groups) -> Iterator[BaselineRow]:
    cells = [filled(row.columns[name]) if row.state.ok else "" for row in rows]
    try:
        values = numbers_in(cells, name, [row.id for row in rows])
    except InputError as error:
        _log.warning("note: the baseline table leaves out %r: %s", name, error)
        return
    texts = [index for index, cell in enumerate(cells) if cell and not np.isfinite(values[index])]
    distinct = set(values[np.isfinite(values)].tolist())
    coded = len(distinct) <= _MOST_CODES and all(value in _CODES for value in distinct)
    keys, levels = categories(cells)
    if not coded and len(texts) < np.isfinite(values).sum():
        if texts:
            example = f"{cells[texts[0]]!r} of {rows[texts[0]].id}"
            _log.warning(
                "note: the baseline table takes cells of %r that are no numbers as missing, such as %s", name, example
            )
        yield _of_numbers(name, name, values, groups)
    elif len(levels) > MAX_GROUPS:
        _log.warning("note: the baseline table leaves out %r, as it has over %d categories", name, MAX_GROUPS)
    elif levels:
        counts = np.array([[(keys[places] == key).sum() for places in groups.values()] for key in sorted(levels)])
        (test, p), known = independence(counts), counts.sum(axis=0)
        for index, key in enumerate(sorted(levels)):
            shares = [
                f"{count}{f' of {total}' * int(total < len(places))} ({100 * count / total:.0f}%)" if total else "–"
                for count, total, places in zip(counts[index], known, groups.values(), strict=True)
            ]
            yield BaselineRow(f"{name}: {levels[key]}", shares, "" if index else p_value(p), test)


def _of_numbers(variable: str, measure: str, values: Array, groups: Groups) -> BaselineRow:
    samples = [values[places] for places in groups.values()]
    found = [Moments.of(sample) for sample in samples]
    text = writer(measure, *(number for own in found for number in (own.mean, own.sd)))
    cells = [
        text(own.mean) + f" ± {text(own.sd)}" * (own.n > 1) + f" (n = {own.n})" * (0 < own.n < len(sample))
        for own, sample in zip(found, samples, strict=True)
    ]
    test, p = (WELCH, welch(*samples).p) if len(samples) == 2 else (WELCH_ANOVA, welch_anova(samples))
    return BaselineRow(variable, cells, p_value(p), test)
