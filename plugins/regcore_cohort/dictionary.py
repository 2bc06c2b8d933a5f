"""The data dictionary: each column's unit and meaning."""

import re
from collections.abc import Collection, Iterable, Mapping

from regcore import title_of
from regcore_cohort.manifest import BASELINE, RESULTS
from regcore_cohort.rows import REVIEW_BY

_OF_MEASURE = "as the measure"
_COLUMNS = {
    "id": ("", "The subject, and the name of its result folder."),
    "status": ("", "ok, failed, pending (not run yet) or excluded. Only subjects that are ok have values."),
    "reason": ("", "Why the subject is not ok."),
    "flags": ("", "The quality checks that it failed. Flagged subjects count in every statistic."),
    "review": ("", "The main reader's decision: accepted, corrected, excluded, or outdated if the result has changed."),
    "corrected": ("", "What a reader changed in the result: its labels, its segments or its settings."),
    "region": ("", "Where the measure was taken; global is the whole."),
    "measure": ("", "What was measured; each has its own row in this dictionary."),
    "value": (_OF_MEASURE, "Empty where it is unknown."),
    "cycle_percent": ("%", "The share of the cycle. Curves are resampled to it, whatever their frames."),
    "group": ("", "A value of the --group column."),
    "n": ("", "Subjects that have a value."),
    "flagged": ("", "How many of those n failed a quality check."),
    "mean": (_OF_MEASURE, "Over those subjects."),
    "sd": (_OF_MEASURE, "Standard deviation, with n − 1 degrees of freedom; in agreement.csv, of the differences."),
    "control": ("", "The group that this one is compared with."),
    "difference": (_OF_MEASURE, "This group's mean minus the control's."),
    "difference_low": (_OF_MEASURE, "The lower end of its 95% interval, by Welch's method."),
    "difference_high": (_OF_MEASURE, "The upper end of that interval."),
    "p": ("", "Of Welch's two-sided t test, or the row's own test, not corrected for multiple comparisons."),
    "overall_p": ("", "Of Welch's analysis of variance over all groups, likewise not corrected."),
    "variable": ("", "A column of your own or a measure. Each group's column has its mean ± SD, or n (%)."),
    "test": ("", "The test over all groups that gives this row's p."),
    "column": ("", "The column that holds your readings, or the further reader who made them."),
    "bias": (_OF_MEASURE, "The mean of the value in results.csv minus that reading."),
    "bias_low": (_OF_MEASURE, "The lower end of its 95% interval."),
    "bias_high": (_OF_MEASURE, "The upper end of that interval."),
    "limit_low": (_OF_MEASURE, "The lower limit of agreement, bias − 1.96 sd."),
    "limit_high": (_OF_MEASURE, "The upper limit of agreement, bias + 1.96 sd."),
    "icc": ("", "ICC(2,1): two-way random effects, absolute agreement, single readings."),
    "icc_low": ("", "The lower end of its 95% interval."),
    "icc_high": ("", "The upper end of that interval."),
}


def dictionary_rows(
    headers: Mapping[str, Iterable[str]], measures: Mapping[str, str], own: Collection[str]
) -> list[dict[str, str]]:
    """For the files' columns, of which `own` are the user's, and for the measures with their meanings."""
    files: dict[str, list[str]] = {}
    for file, names in headers.items():
        for name in (name for name in names if file != RESULTS or name not in (*measures, *own)):
            files.setdefault(name, []).append(file)
    rows = [
        (name, "column", " ".join(found), *(_COLUMNS.get(name) or _further(name, found)))
        for name, found in files.items()
    ]
    for name, meaning in measures.items():
        unit = re.search(r"\((.*)\)$", title_of(name))
        rows.append((name, "measure", "", unit[1] if unit else "", meaning))
    rows += [(name, "column", RESULTS, "", "Your own, as you gave it.") for name in own]
    return [dict(zip(("name", "kind", "files", "unit", "meaning"), row, strict=True)) for row in rows]


def _further(name: str, files: Collection[str]) -> tuple[str, str]:
    if BASELINE in files:
        return "as the variable", "This group's analysed subjects."
    return "", f"As review, by the further reader {name.removeprefix(REVIEW_BY)}."
