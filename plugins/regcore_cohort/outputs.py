"""Writing a cohort's tables, figures and pages."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import Array, InputError, Section, Table, figure_style, suggest, write_table
from regcore_cohort import figures, manifest as names, methods, pages
from regcore_cohort.baseline import baseline_table
from regcore_cohort.columns import readings
from regcore_cohort.comparing import Agreement, Groups, group_rows, groups_of, mean_curve_rows, mean_curves
from regcore_cohort.concerns import remarks, worst_first
from regcore_cohort.dictionary import dictionary_rows
from regcore_cohort.exclusions import read_exclusions
from regcore_cohort.identities import remember_results
from regcore_cohort.job import SubjectStatus
from regcore_cohort.manifest import Manifest
from regcore_cohort.measures import matching, meaning_of
from regcore_cohort.pooling import LONG_COLUMNS, WHOLE, Pooled, pool
from regcore_cohort.publishing import publishing
from regcore_cohort.rows import SubjectRow, measures_in, own_columns, read_rows, results_columns, values_of
from regcore_standard.plotting.saving import checked_formats, save_figures
from regcore_standard.viewer.page import render_page

_CONTENTS = {
    names.REVIEW: "each subject's thumbnail, worst first",
    names.RESULTS: "a row for each subject, with every measure",
    names.BASELINE: "the baseline table",
    names.REGIONAL: "a row for each subject, region and measure",
    names.CURVES: "the same over the cycle",
    names.GROUPS: "means, SDs and differences, for every region and measure",
    names.MEAN_CURVES: "the mean curves and their SDs",
    names.AGREEMENT: "bias, limits and ICC",
    names.DICTIONARY: "each column's unit and meaning",
    names.METHODS: "the methods paragraph",
}
_UNSURE = " It is too unsure to compare, so it is in no statistic."
_log = logging.getLogger(__name__)


@attrs.frozen(eq=False, kw_only=True)
class Cohort:
    """All that the outputs are made from. Arrays have a place for each row."""

    manifest: Manifest
    rows: Sequence[SubjectRow]
    groups: Groups
    pooled: Pooled
    flagged: Array
    unsure: Collection[str]

    @property
    def shown(self) -> dict[str, Array]:
        """The global measures that the user chose, or else the headline."""
        known = {measure: own for (measure, region), own in self.pooled.regional.items() if region == WHOLE}
        headline = dict.fromkeys(name for row in self.rows for name in row.wording.headline if name in known)
        return {
            name: known[name]
            for name in (matching(self.manifest.measures, known) if self.manifest.measures else headline)
        }

    def shows(self, measure: str) -> bool:
        """Whether a curve or a regional measure is drawn."""
        return not self.manifest.measures or bool(matching(self.manifest.measures, [measure]))

    def agreements(self) -> list[Agreement]:
        """With the user's columns of readings."""
        return [
            Agreement(
                column=name, measure=own, measured=values_of(self.rows, own), readings=readings(self.manifest, name)
            )
            for name, own in self.manifest.agreement.items()
        ]

    def between_readers(self) -> list[Agreement]:
        return [
            Agreement(
                column=f"reader {reader}",
                measure=measure,
                measured=values,
                readings=np.array([row.readings.get(reader, {}).get(measure, np.nan) for row in self.rows]),
            )
            for reader in sorted({reader for row in self.rows for reader in row.readings})
            for (measure, region), values in self.pooled.regional.items()
            if region == WHOLE
        ]


def write_all(out: Path, manifest: Manifest) -> dict[str, SubjectStatus]:
    rows = read_rows(out, manifest)
    remember_results(out, manifest, [row.id for row in rows if row.state.ok])
    notes, unsure = remarks(out, manifest, rows), {name for row in rows for name in row.wording.no_statistics}
    with publishing(out, manifest) as scratch, figure_style(figures.STYLE):
        cohort = Cohort(
            manifest=manifest,
            rows=rows,
            groups=groups_of(manifest),
            pooled=pool(out, rows, scratch, unsure),
            flagged=np.array([bool(row.state.flags) for row in rows]),
            unsure=unsure,
        )
        problem = _forget_unknown_measures(cohort)
        sections = _write_tables(cohort, scratch, notes, read_exclusions(out, manifest.ids()))
        # Files of a format that was asked for earlier may be in use, so they are kept up to date too.
        present = [Path(name).suffix for name in manifest.files if Path(name).parent.name and (out / name).exists()]
        save_figures(
            sections, scratch / names.FIGURES, manifest.formats and checked_formats(manifest.formats + present)
        )
        written = [name for name in _CONTENTS if (scratch / name).exists()]
        listing = Table({"file": written, "content": [_CONTENTS[name] for name in written]}, links=written)
        sections += [Section("Files", [listing]), Section("All subjects", [pages.everyone(rows, list(cohort.shown))])]
        (scratch / names.PAGE).write_text(render_page("regcore cohort", sections, _subtitle(rows)), encoding="utf-8")
    for note in notes:
        _log.warning("note: %s", note)
    if problem:
        raise InputError(problem)
    return {row.id: row.state for row in rows}


def _forget_unknown_measures(cohort: Cohort) -> str:
    """They show only once there are results, which are then tabulated all the same. Returns what is wrong."""
    manifest, numbers = cohort.manifest, {name for row in cohort.rows for name in row.numbers}
    known = {*(measure for measure, _ in cohort.pooled.regional), *cohort.pooled.curves}
    unread = [measure for measure in manifest.agreement.values() if numbers and measure not in numbers]
    unshown = [pattern for pattern in manifest.measures if numbers and not matching([pattern], known)]
    manifest.agreement = {name: measure for name, measure in manifest.agreement.items() if measure not in unread}
    manifest.measures = [pattern for pattern in manifest.measures if pattern not in unshown]
    if unread:
        return f"--agreement: the results have no measure {unread[0]!r}; {suggest(unread[0], numbers)}"
    if unshown and matching(unshown[:1], cohort.unsure):
        return f"--measures: {unshown[0]} is too unsure to compare; results.csv has its values"
    return f"--measures: no subject has a measure {unshown[0]!r}; {suggest(unshown[0], known)}" if unshown else ""


def _write_tables(cohort: Cohort, folder: Path, notes: Sequence[str], excluded: Mapping[str, str]) -> list[Section]:
    """Write all but the overview and the figures, and return the overview's sections."""
    manifest, rows, groups, flagged, shown = cohort.manifest, cohort.rows, cohort.groups, cohort.flagged, cohort.shown
    means, agreements = mean_curves(cohort.pooled, groups), cohort.agreements()
    comparisons = group_rows(cohort.pooled, groups, flagged)
    with_columns, of_readers = ([own.row(flagged) for own in each] for each in (agreements, cohort.between_readers()))
    baseline = baseline_table(rows, shown, groups, manifest.group)
    tables = {
        names.RESULTS: results_columns(rows),
        names.GROUPS: _as_columns(comparisons),
        names.MEAN_CURVES: _as_columns(mean_curve_rows(means)),
        names.AGREEMENT: _as_columns([*with_columns, *of_readers]),
        names.BASELINE: baseline,
    }
    tables[names.DICTIONARY] = _as_columns(dictionary_rows(tables | LONG_COLUMNS, _meanings(cohort), own_columns(rows)))
    for name, columns in tables.items():
        if columns:
            write_table(folder / name, columns)
    if baseline:  # it is for pasting, and without a byte order mark a spreadsheet garbles ±
        (folder / names.BASELINE).write_bytes(b"\xef\xbb\xbf" + (folder / names.BASELINE).read_bytes())

    members, tested = {row.id for row in rows}, any(np.isfinite(row["p"]) for row in comparisons)
    removed = [excluded.get(name, "") for name, own in manifest.identities.items() if own.seen and name not in members]
    statistics = methods.of_statistics(baseline, next(iter(groups)) if tested else None, bool(tables[names.AGREEMENT]))
    paragraphs = [
        methods.of_results([row.methods for row in rows if row.state.ok]),
        f"{methods.of_subjects(rows, removed)} {statistics}",
    ]
    paragraphs = [text.strip() for text in paragraphs if text]
    (folder / names.METHODS).write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    concerns = worst_first(rows, shown, groups)
    review = pages.render_review(concerns, list(shown), manifest.group, _subtitle(rows))
    (folder / names.REVIEW).write_text(review, encoding="utf-8")

    curves = {measure: own for measure, own in means.items() if cohort.shows(measure)}
    regional = {key: own for key, own in cohort.pooled.regional.items() if cohort.shows(key[0])}
    agreeing = [*with_columns, *(row for row in of_readers if row["measure"] in shown)]
    ids = [row.id for row in rows]
    plots = [figures.bland_altman(own, flagged, ids, n) for n, own in enumerate(agreements, 1) if own.differences.n]
    more = "results.csv and groups.csv have every measure. To show others here: regcore collect FOLDER --measures LIST"
    parts: dict[str, list[Any]] = {
        "Subjects": [pages.counts(rows, groups), *notes],
        "Look at these first": pages.first_to_look_at(concerns, bool(manifest.group)),
        "Baseline": [pages.baseline(baseline), more] if baseline else [],
        "Differences": pages.differences(shown, groups, bool(manifest.control)) if len(groups) > 1 else [],
        "Distributions": [figures.distributions(shown, groups, flagged, ids)] if shown else [],
        "Curves": [figures.curves(curves)] if curves else [],
        "Regions": list(figures.of_plugins(regional, groups)),
        "Agreement": [pages.agreement_table(agreeing), *plots] if agreeing else [],
        "Methods": paragraphs,
    }
    return [Section(title, items) for title, items in parts.items() if items]


def _meanings(cohort: Cohort) -> dict[str, str]:
    known = {name: text for row in cohort.rows for name, text in row.wording.meanings.items()}
    pooled = [*(measure for measure, _ in cohort.pooled.regional), *cohort.pooled.curves]
    listed = [*measures_in(cohort.rows), *pooled, *sorted(known.keys() & set(cohort.unsure))]
    return {name: meaning_of(name, known) + _UNSURE * (name in cohort.unsure) for name in listed}


def _as_columns(lines: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {column: [line[column] for line in lines] for column in (lines[0] if lines else ())}


def _subtitle(rows: Sequence[SubjectRow]) -> str:
    return f"{sum(row.state.ok for row in rows):,} of {len(rows):,} subjects ok"
