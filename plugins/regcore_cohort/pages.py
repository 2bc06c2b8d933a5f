"""The tables of a cohort's overview, and its page of thumbnails."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from regcore import Array, Table, readable, title_of
from regcore_cohort.comparing import Groups, compared
from regcore_cohort.concerns import FEWEST_FOR_OUTLIERS, Concerns
from regcore_cohort.decisions import MAIN_READER
from regcore_cohort.formatting import interval, p_value, writer
from regcore_cohort.manifest import PAGE
from regcore_cohort.rows import OUTDATED, SubjectRow, own_columns, status_columns
from regcore_cohort.statistics import Estimate
from regcore_standard.viewer.items import Listing

_MOST_LISTED = 30


def first_to_look_at(concerns: Concerns, grouped: bool) -> list[Table | str]:
    amiss = [(row, why) for row, why in concerns if why and row.state.status in ("failed", "ok")]
    judged = (
        f"An outlier lies far from the median of its own group, if that has {FEWEST_FOR_OUTLIERS} subjects or more."
        if grouped
        else "An outlier lies far from everyone's median. If there are several diagnoses, name them with --group."
    )
    if not amiss:
        return [f"No subject failed, was flagged, or is an outlier. {judged}"]
    shown = amiss[:_MOST_LISTED]
    caption = f"Failures, then quality flags, then outliers. {judged}"
    caption += f" The review page has all {len(amiss):,}." * (len(amiss) > len(shown))
    columns = {"id": [row.id for row, _ in shown], "why": ["; ".join(why) for _, why in shown]}
    return [Table(columns, caption, _links([row for row, _ in shown]))]


def counts(rows: Sequence[SubjectRow], groups: Groups) -> Table:
    members = {name: [rows[place] for place in places] for name, places in groups.items()}
    if without := sorted(set(range(len(rows))).difference(*(places.tolist() for places in groups.values()))):
        members["(in no group)"] = [rows[place] for place in without]
    found = [Counter(row.state.status for row in own) for own in members.values()]
    columns: dict[str, list[Any]] = {
        "group": list(members),
        "subjects": list(map(len, members.values())),
        "analysed": [n["ok"] for n in found],
    }
    columns["of those, flagged"] = [sum(bool(row.state.flags) for row in own) for own in members.values()]
    columns["corrected"] = [sum(bool(row.corrected) for row in own) for own in members.values()]
    columns["reviewed"] = [
        sum(row.reviews.get(MAIN_READER, OUTDATED) != OUTDATED for row in own) for own in members.values()
    ]
    columns |= {status: [own[status] for own in found] for status in ("excluded", "failed", "pending")}
    return Table(
        columns,
        "Flagged subjects count in every table and figure until you exclude them. An excluded subject's "
        "images stay in its folder.",
    )


def baseline(table: Mapping[str, Sequence[str]]) -> Table:
    caption = "The analysed subjects: mean ± SD, or n (%)."
    if tests := [test for test in dict.fromkeys(table.get("test", ())) if test]:
        caption += f" Each p compares all groups, by {' or '.join(tests)}."
    return Table({name: column for name, column in table.items() if name != "test"}, caption)


def differences(values: Mapping[str, Array], groups: Groups, chosen: bool) -> list[Table | str]:
    """Each group's difference from the control, which the user may have `chosen`."""
    found = {measure: compared(own, groups) for measure, own in values.items()}
    control, *others = groups
    columns = {"measure": list(map(title_of, found))}
    for name in others:
        columns[f"{name} − {control}"] = [interval(own[name][1], measure) for measure, own in found.items()]
        columns[f"p ({name})" if others[1:] else "p"] = [p_value(own[name][1].p) for own in found.values()]
    why = "as you chose" if chosen else "as it comes first"
    return [
        f"The control group is “{control}”, {why}. To choose another: regcore collect FOLDER --control GROUP",
        Table(
            columns,
            "Difference of means (95% interval), by Welch's method; p is not corrected for multiple comparisons.",
        ),
    ]


def agreement_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    def estimates(name: str) -> list[Estimate]:
        return [Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"]) for row in rows]

    limits = [(row["measure"], row["limit_low"], row["limit_high"]) for row in rows]
    columns = {
        "measure": [title_of(row["measure"]) for row in rows],
        "against": [row["column"] for row in rows],
        "n": [row["n"] for row in rows],
        "flagged": [row["flagged"] for row in rows],
        "bias (95% interval)": [
            interval(own, row["measure"]) for own, row in zip(estimates("bias"), rows, strict=True)
        ],
        "limits of agreement": [" to ".join(map(writer(*own), own[1:])) for own in limits],
        "ICC (95% interval)": [interval(own, "") for own in estimates("icc")],
    }
    return Table(columns, "The cohort's value minus the other reading. The ICC is ICC(2,1), of absolute agreement.")


def everyone(rows: Sequence[SubjectRow], shown: Sequence[str]) -> Table:
    columns = {name: cells for name, cells in status_columns(rows).items() if name != "reason"}
    columns |= {title_of(name): [readable(row.numbers.get(name), name) for row in rows] for name in shown}
    return Listing(columns | own_columns(rows), links=_links(rows))


def _links(rows: Sequence[SubjectRow]) -> list[str | None]:
    return [f"{row.id}/report.html" if row.state.ok else None for row in rows]


def render_review(concerns: Concerns, shown: Sequence[str], group: str, subtitle: str) -> str:
    """Thumbnails are linked, and load as they come into view, so that thousands of subjects make a small page."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(link=quote, readable=readable, title_of=title_of)
    page = environment.get_template("review.html")
    return page.render(concerns=concerns, shown=shown, group=group, subtitle=subtitle, overview=PAGE)
