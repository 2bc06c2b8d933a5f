"""The long tables of all subjects' regions and curves."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import CYCLE_PERCENT, Array, InputError, written_cell
from regcore_cohort.manifest import CURVES, REGIONAL
from regcore_cohort.rows import SubjectRow

WHOLE = "global"
"""The region that a measure of one number belongs to, and whose curves are drawn."""
LONG_COLUMNS = {
    REGIONAL: ("id", "region", "measure", "value"),
    CURVES: ("id", "region", "measure", "cycle_percent", "value"),
}
_PLACES = {str(percent): place for place, percent in enumerate(CYCLE_PERCENT)}


@attrs.frozen(eq=False)
class Pooled:
    """With a place for each row, and NaN where it has no value."""

    regional: dict[tuple[str, str], Array]
    """(subjects,) by measure and region."""
    curves: dict[str, Array]
    """(subjects, cycle) by measure, of the whole region."""


def pool(out: Path, rows: Sequence[SubjectRow], into: Path, unsure: Collection[str]) -> Pooled:
    """Write the long tables `into` a folder, and return what the statistics take: all but the `unsure` measures.

    A cohort's curves are millions of lines, so they pass through as text, unparsed.
    """
    regional: dict[tuple[str, str], Array] = defaultdict(lambda: np.full(len(rows), np.nan))
    curves: dict[str, Array] = defaultdict(lambda: np.full((len(rows), len(CYCLE_PERCENT)), np.nan))
    with (
        (into / REGIONAL).open("w", encoding="utf-8", newline="") as regional_file,
        (into / CURVES).open("w", encoding="utf-8", newline="") as curves_file,
    ):
        regional_file.write(_line(*LONG_COLUMNS[REGIONAL]) + "\n")
        curves_file.write(_line(*LONG_COLUMNS[CURVES]) + "\n")
        for index, row in enumerate(rows):
            try:
                values, samples = (_lines(out / row.id, row, name) for name in (REGIONAL, CURVES))
                own = {(measure, region): _number(value) for region, measure, value in csv.reader(values)}
                for measure, value in row.numbers.items():
                    if (measure, WHOLE) not in own:
                        own[measure, WHOLE] = value
                        values.append(_line(WHOLE, measure, value))
                for key, value in own.items():
                    regional[key][index] = value
                for _, measure, percent, text in csv.reader(line for line in samples if line.startswith(f"{WHOLE},")):
                    curves[measure][index, _PLACES[percent]] = _number(text)
            except (OSError, ValueError, KeyError, csv.Error) as error:
                raise InputError(
                    f"{out / row.id / 'tables'} has a missing or edited {REGIONAL} or {CURVES}; "
                    "`regcore analyze` on that result writes them again"
                ) from error
            start = _line(row.id, "")
            for file, lines in ((regional_file, values), (curves_file, samples)):
                file.write(start + f"\n{start}".join(lines) + "\n" if lines else "")
    return Pooled(
        {key: own for key, own in regional.items() if key[0] not in unsure and np.isfinite(own).any()},
        {measure: own for measure, own in curves.items() if measure not in unsure and np.isfinite(own).any()},
    )


def _lines(folder: Path, row: SubjectRow, name: str) -> list[str]:
    if name not in row.files:
        return []
    header, *lines = (folder / "tables" / name).read_text(encoding="utf-8-sig").splitlines()
    if header != ",".join(LONG_COLUMNS[name][1:]):
        raise ValueError(header)
    return lines


def _line(*cells: Any) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(map(written_cell, cells))
    return text.getvalue()


def _number(text: str) -> float:
    return float(text) if text else math.nan
