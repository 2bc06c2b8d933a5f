"""What a cohort's two pages say: the overview, and the review of each subject."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from regcore import Array, Table, readable, title_of
from regcore_cohort.comparing import Groups, compared
from regcore_cohort.manifest import PAGE, Manifest
from regcore_cohort.pooling import SubjectRow, results_columns
from regcore_cohort.statistics import Estimate, Moments, robust_scores

_OUTLIER_SCORE = 3.5  # Iglewicz and Hoaglin's bound on the modified z-score
_FEWEST_FOR_OUTLIERS = 8
_MOST_LISTED = 30
_MOST_METHODS = 3
_REVIEW_ORDER = ("failed", "ok", "pending", "excluded")
Concerns = Sequence[tuple[SubjectRow, list[str]]]


def worst_first(rows: Sequence[SubjectRow], values: Mapping[str, Array], groups: Groups) -> Concerns:
    """Every subject with what is amiss: failures, then by flags, then by distance from the others.

    A subject is judged within its group where that is large enough, so that a disease is not taken for a fault.
    """
    why = [
        [f"{row.state.status}: {row.state.reason}"] * (not row.state.ok)
        + [f"flagged: {title_of(flag)}: {text}" for flag, text in zip(row.state.flags, row.details, strict=True)]
        for row in rows
    ]
    furthest = np.zeros(len(rows))
    for measure, own in values.items():
        scores, medians = np.zeros((2, len(rows)))
        for places in (np.arange(len(rows)), *groups.values()):
            if np.isfinite(own[places]).sum() >= _FEWEST_FOR_OUTLIERS:
                scores[places], medians[places] = robust_scores(own[places])
        furthest = np.maximum(furthest, scores)
        for index in np.flatnonzero(scores > _OUTLIER_SCORE):
            value, median = readable(own[index], measure), readable(medians[index], measure)
            why[index].append(f"{title_of(measure)} is {value} (median {median})")
    ranks = [(_REVIEW_ORDER.index(row.state.status), -len(row.state.flags)) for row in rows]
    return [(rows[index], why[index]) for index in sorted(range(len(rows)), key=lambda i: (ranks[i], -furthest[i]))]


def first_to_look_at(concerns: Concerns) -> Table | str:
    amiss = [(row, why) for row, why in concerns if why and row.state.status in ("failed", "ok")]
    if not amiss:
        return "No subject failed, was flagged, or lies far from the others."
    shown = amiss[:_MOST_LISTED]
    caption = f"Failures, then quality flags, then measures over {_OUTLIER_SCORE} robust SDs from the median."
    return Table(
        {"id": [row.id for row, _ in shown], "why": ["; ".join(why) for _, why in shown]},
        caption + f" The review page has all {len(amiss):,}." * (len(amiss) > len(shown)),
        _links([row for row, _ in shown]),
    )


def counts(rows: Sequence[SubjectRow], groups: Groups) -> Table:
    members = {name: [rows[place].state for place in places] for name, places in groups.items()}
    if without := sorted(set(range(len(rows))).difference(*(places.tolist() for places in groups.values()))):
        members["(in no group)"] = [rows[place].state for place in without]
    found = [Counter(state.status for state in states) for states in members.values()]
    columns = {
        "group": list(members),
        "subjects": list(map(len, members.values())),
        "analysed": [n["ok"] for n in found],
    }
    columns["of those, flagged"] = [sum(bool(state.flags) for state in states) for states in members.values()]
    columns |= {status: [own[status] for own in found] for status in ("excluded", "failed", "pending")}
    return Table(columns, "Flagged subjects count in every table and figure until you exclude them.")  # type: ignore[arg-type]


def first_table(values: Mapping[str, Array], groups: Groups) -> list[Table]:
    """Mean ± SD by group, and then each group's difference from the control."""
    found = {measure: compared(own, groups) for measure, own in values.items()}
    titles = {"measure": list(map(title_of, found))}
    sizes = {name: max(own[name][0].n for own in found.values()) for name in groups}
    means = {
        f"{name} (n = {size})": [_mean(own[name][0], size, measure) for measure, own in found.items()]
        for name, size in sizes.items()
    }
    control, *others = groups
    differences = {
        f"{name} − {control}": [_difference(own[name][1], measure) for measure, own in found.items()] for name in others
    }
    caption = "Difference of means (95% interval), by Welch's method; p is not corrected for multiple comparisons."
    return [Table(titles | means, "Mean ± SD."), *[Table(titles | differences, caption)] * bool(others)]


def _mean(moments: Moments, size: int, measure: str) -> str:
    spread = f" ± {readable(moments.sd, measure)}" if moments.n > 1 else ""
    return readable(moments.mean, measure) + spread + f" (n = {moments.n})" * (0 < moments.n < size)


def _interval(value: float, low: float, high: float, measure: str) -> str:
    return readable(value, measure) + f" ({readable(low, measure)} to {readable(high, measure)})" * math.isfinite(low)


def _difference(estimate: Estimate, measure: str) -> str:
    chance = "" if math.isnan(estimate.p) else ", p < 0.001" if estimate.p < 0.001 else f", p = {estimate.p:.3f}"
    return _interval(estimate.value, estimate.low, estimate.high, measure) + chance


def agreement_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    columns = {
        "measure": [title_of(row["measure"]) for row in rows],
        "your column": [row["column"] for row in rows],
        "n": [row["n"] for row in rows],
        "flagged": [row["flagged"] for row in rows],
        "bias (95% interval)": [_interval(r["bias"], r["bias_low"], r["bias_high"], r["measure"]) for r in rows],
        "limits of agreement": [
            " to ".join(readable(row[limit], row["measure"]) for limit in ("limit_low", "limit_high")) for row in rows
        ],
        "ICC (95% interval)": [_interval(r["icc"], r["icc_low"], r["icc_high"], "") for r in rows],
    }
    return Table(columns, "regcore minus your reading. The ICC is ICC(2,1), of absolute agreement.")


def methods(rows: Sequence[SubjectRow], manifest: Manifest, groups: Groups) -> list[str]:
    """Paragraphs for a paper: the results' own, and then the cohort's."""
    texts = Counter(row.methods for row in rows if row.methods).most_common()
    paragraphs = [f"For {count:,} of the subjects: " * (len(texts) > 1) + text for text, count in texts[:_MOST_METHODS]]
    paragraphs += ["The other subjects' reports give their own methods."] * (len(texts) > _MOST_METHODS)
    found: Counter[str] = Counter(row.state.status for row in rows)
    flagged = sum(bool(row.state.flags) for row in rows)
    labels = {"excluded": "excluded", "failed": "could not be processed", "pending": "not run"}
    rest = "".join(f"; {label}: {found[status]:,}" for status, label in labels.items() if found[status])
    own = f"The analysis covers {found['ok']:,} of {len(rows):,} subjects (with a quality flag: {flagged:,}{rest})."
    own += " Values are mean ± SD."
    if len(groups) > 1:
        own += (
            f" Each group was compared with {next(iter(groups))} by Welch's two-sided t test (Welch, Biometrika 1947),"
            " with no correction for multiple comparisons."
        )
    if manifest.agreement:
        own += (
            " Agreement is given as the bias and the 95% limits of agreement (Bland and Altman, Lancet 1986), and as"
            " ICC(2,1) (Shrout and Fleiss, Psychological Bulletin 1979)."
        )
    return [*paragraphs, own]


def everyone(rows: Sequence[SubjectRow]) -> Table:
    columns = results_columns(rows)
    shown = {
        title_of(name): [readable(value, name) for value in values] if _is_measure(name, rows) else values
        for name, values in columns.items()
        if name != "reason"
    }
    return Table(shown, links=_links(rows))


def _is_measure(name: str, rows: Sequence[SubjectRow]) -> bool:
    return any(name in row.state.measures for row in rows)


def _links(rows: Sequence[SubjectRow]) -> list[str | None]:
    return [f"{row.id}/report.html" if row.state.ok else None for row in rows]


def render_review(concerns: Concerns, group: str, subtitle: str) -> str:
    """Thumbnails are linked, and load as they come into view, so that thousands of subjects make a small page."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(link=quote, readable=readable, title_of=title_of)
    page = environment.get_template("review.html")
    return page.render(concerns=concerns, group=group, subtitle=subtitle, overview=PAGE)
