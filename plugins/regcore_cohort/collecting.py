"""Making a cohort's tables, figures and pages from its result folders. Nothing is registered here."""

import logging
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regcore import Array, InputError, Section, Table, figure_style, staged_file, suggest, write_table
from regcore_cohort import figures, manifest as names, pages
from regcore_cohort.cohort import split_rows
from regcore_cohort.comparing import Agreement, group_rows, groups_of, mean_curve_rows, mean_curves
from regcore_cohort.dictionary import dictionary_rows
from regcore_cohort.exclusions import read_exclusions, write_exclusions
from regcore_cohort.job import SubjectStatus
from regcore_cohort.manifest import Manifest, Member
from regcore_cohort.migration import members_in_results
from regcore_cohort.pooling import (
    FIXED_COLUMNS,
    LONG_COLUMNS,
    SubjectRow,
    headline_of_all,
    pool,
    read_rows,
    results_columns,
    summary_or_none,
    values_of,
)
from regcore_standard.formats.numbers import parse_numbers
from regcore_standard.formats.spreadsheets import read_table
from regcore_standard.plotting.saving import checked_formats, save_figures
from regcore_standard.viewer.page import render_page

_CONTENTS = {
    names.REVIEW: "each subject's thumbnail, worst first",
    names.RESULTS: "a row for each subject",
    names.REGIONAL: "a row for each subject, region and measure",
    names.CURVES: "the same over the cycle",
    names.GROUPS: "means, SDs and differences, for every region and measure",
    names.MEAN_CURVES: "the mean curves and their SDs",
    names.AGREEMENT: "bias, limits and ICC",
    names.DICTIONARY: "each column's unit and meaning",
    names.METHODS: "the methods paragraph",
}
_LARGEST_READING = 5000  # so that 55.125 has decimals, while 1.200 may be 1200
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "-", "–", ".")
_log = logging.getLogger(__name__)


def collect(
    folder: str | Path,
    *,
    columns: str | Path | None = None,
    group: str | None = None,
    control: str | None = None,
    agreement: Mapping[str, str] | None = None,
    formats: Sequence[str] | None = None,
) -> dict[str, SubjectStatus]:
    """Make the tables, figures and pages of a batch's folder, or of any folder of results, and return the statuses.

    `columns` is a table with `id` and further columns of your own. `group` names the column whose groups are compared
    with the group `control`. `agreement` gives the measure that each column of readings is compared with. `formats`
    are those of the figures' files. Each is remembered until it is given again; an empty one is forgotten.
    """
    out = Path(folder).expanduser()
    manifest = _manifest_of(out)
    choose(manifest, columns, group, control, agreement, formats)
    return write_all(out, manifest)


def exclude(folder: str | Path, *ids: str, reason: str | None) -> dict[str, SubjectStatus]:
    """Leave subjects out of a batch's tables and figures, or with `reason=None` take them back, and `collect`."""
    out = Path(folder).expanduser()
    manifest, reasons = _manifest_of(out), read_exclusions(out)
    known = set(reasons) if reason is None else {member.id for member in manifest.members or ()}
    for name in ids:
        if name not in known:
            hint = f"; {suggest(str(name), known)}" if len(known) < 50 else ""
            raise InputError(f"{out} has no {'excluded ' * (reason is None)}subject {name!r}{hint}")
    if reason is None:
        write_exclusions(out, {name: text for name, text in reasons.items() if name not in ids})
    elif reason.strip():
        write_exclusions(out, reasons | dict.fromkeys(ids, " ".join(reason.split())))
    else:
        raise InputError("give the reason for the exclusion, which the tables record")
    return write_all(out, manifest)


def _manifest_of(out: Path) -> Manifest:
    if not out.is_dir():
        raise InputError(f"{out} is not a folder")
    manifest = Manifest.read(out)
    if manifest.members is None or manifest.by_hand:
        found = {path.name: own["headline"] for path in sorted(out.glob("[!.]*")) if (own := summary_or_none(path))}
        manifest.by_hand |= not ((out / names.MARKER).exists() and (out / names.RESULTS).exists())
        if manifest.by_hand:
            manifest.members = [Member(id=name) for name in found]
        else:
            manifest.members = members_in_results(out, FIXED_COLUMNS, set().union(*found.values()))
    if not manifest.members:
        raise InputError(f"{out} holds no results; give the folder that was a batch's --out")
    return manifest


def choose(
    manifest: Manifest,
    columns: str | Path | None,
    group: str | None,
    control: str | None,
    agreement: Mapping[str, str] | None,
    formats: Sequence[str] | None,
) -> None:
    """Take in `collect`'s options, and refuse before any work those that cannot be honoured."""
    if columns is not None:
        _add_columns(manifest, Path(columns).expanduser())
    if group is not None:
        group = group and manifest.column_named(group, "--group")
        manifest.group, manifest.control = group, manifest.control if group == manifest.group else ""
    manifest.group = manifest.group and manifest.column_named(manifest.group, "--group")
    if control is not None:
        if control and not manifest.group:
            raise InputError("--control names one of the groups, so it needs --group")
        manifest.control = control
    agreement = manifest.agreement if agreement is None else agreement
    manifest.agreement = {manifest.column_named(name, "--agreement"): measure for name, measure in agreement.items()}
    if formats is not None:
        manifest.formats = checked_formats(formats)
    groups_of(manifest)
    for name in manifest.agreement:
        _readings(manifest, name)


def _add_columns(manifest: Manifest, path: Path) -> None:
    table = read_table(path, lambda keys: "id" in keys, "the column id")
    rows = {cells["id"]: others for cells, others in split_rows(table, path)}
    known = {member.id for member in manifest.members or ()}
    if strangers := [name for name in rows if name not in known]:
        problem = f"{len(strangers):,} of the ids in {path}, such as {strangers[0]!r}, are no subject's"
        if len(strangers) == len(rows):
            raise InputError(f"{problem}; they look like {min(known)!r}")
        _log.warning("note: %s", problem)
    for name in next(iter(rows.values())):
        manifest.added = {own: cells for own, cells in manifest.added.items() if own.lower() != name.lower()}
        manifest.added[name] = {subject: others[name] for subject, others in rows.items() if subject in known}


def _readings(manifest: Manifest, column: str) -> Array:
    members = manifest.members or []
    cells = ["" if cell.lower() in _MISSING else cell for cell in manifest.column(column)]
    values = parse_numbers(cells, lambda index: f"the {column} of {members[index].id}", plausible=_LARGEST_READING)
    for member, cell, value in zip(members, cells, values, strict=True):
        if cell and not np.isfinite(value):
            raise InputError(f"the {column} of {member.id} is {cell!r}; give a plain number, or leave the cell empty")
    return values


def write_all(out: Path, manifest: Manifest) -> dict[str, SubjectStatus]:
    manifest.claim(out, names.WRITTEN)
    rows = read_rows(out, manifest)
    results = results_columns(rows)
    write_table(out / names.RESULTS, results)
    numbers = {name for row in rows for name in row.numbers}
    unknown = [measure for measure in manifest.agreement.values() if numbers and measure not in numbers]
    manifest.agreement = {name: measure for name, measure in manifest.agreement.items() if measure not in unknown}
    with figure_style(figures.STYLE):
        sections, written = _tabulate(out, manifest, rows, results)
        saved = _save(out, manifest, sections)
    written = [name for name in _CONTENTS if name in written]
    listing = Table({"file": written, "content": [_CONTENTS[name] for name in written]}, links=written)
    sections += [Section("Files", [listing]), Section("All subjects", [pages.everyone(rows)])]
    _write_text(out / names.PAGE, render_page("regcore cohort", sections, _subtitle(rows)))
    manifest.keep_only(out, [names.PAGE, *written, *saved])
    if unknown:
        raise InputError(f"--agreement: the results have no measure {unknown[0]!r}; {suggest(unknown[0], numbers)}")
    return {row.id: row.state for row in rows}


def _tabulate(
    out: Path, manifest: Manifest, rows: Sequence[SubjectRow], results: Iterable[str]
) -> tuple[list[Section], list[str]]:
    """Write the further tables and the review page; return the overview's sections and the files' names."""
    groups, pooled, headline = groups_of(manifest), pool(out, rows), headline_of_all(rows)
    flagged = np.array([bool(row.state.flags) for row in rows])
    values = {name: own for name in headline if np.isfinite(own := values_of(rows, name)).any()}
    means = mean_curves(pooled, groups)
    agreements = [
        Agreement(column=name, measure=measure, measured=values_of(rows, measure), readings=_readings(manifest, name))
        for name, measure in manifest.agreement.items()
    ]
    tables = {
        names.GROUPS: group_rows(pooled, groups, flagged),
        names.MEAN_CURVES: mean_curve_rows(means),
        names.AGREEMENT: [agreement.row(flagged) for agreement in agreements],
    }
    headers = {names.RESULTS: FIXED_COLUMNS, **LONG_COLUMNS} | {name: own[0] for name, own in tables.items() if own}
    meanings = dict.fromkeys([*headline, *(measure for measure, _ in pooled.regional), *pooled.curves], "")
    meanings |= {name: text for row in rows for name, text in row.meanings.items()}
    own_columns = list(results)[len(FIXED_COLUMNS) + len(headline) :]
    tables[names.DICTIONARY] = dictionary_rows(headers, meanings, own_columns)
    for name, lines in tables.items():
        if lines:
            write_table(out / name, {column: [line[column] for line in lines] for column in lines[0]})
    concerns, methods = pages.worst_first(rows, values, groups), pages.methods(rows, manifest, groups)
    _write_text(out / names.REVIEW, pages.render_review(concerns, manifest.group, _subtitle(rows)))
    _write_text(out / names.METHODS, "\n\n".join(methods) + "\n")

    plots = [figures.bland_altman(own, flagged, n) for n, own in enumerate(agreements, 1) if own.differences.n]
    parts: dict[str, list[Any]] = {
        "Subjects": [pages.counts(rows, groups)],
        "Look at these first": [pages.first_to_look_at(concerns)],
        "Measures": [*pages.first_table(values, groups), figures.distributions(values, groups, flagged)]
        if values
        else [],
        "Curves": [figures.curves(means)] if means else [],
        "Regions": list(figures.of_plugins(pooled, groups)),
        "Agreement": [pages.agreement_table(tables[names.AGREEMENT]), *plots] if agreements else [],
        "Methods": methods,
    }
    written = [*headers, names.DICTIONARY, names.REVIEW, names.METHODS]
    return [Section(title, items) for title, items in parts.items() if items], written


def _save(out: Path, manifest: Manifest, sections: Sequence[Section]) -> list[str]:
    """Write the figures' files, beside and never over any of the user's own."""
    with tempfile.TemporaryDirectory(prefix="regcore-") as scratch:
        drawn = {f"{names.FIGURES}/{path.name}": path for path in save_figures(sections, scratch, manifest.formats)}
        manifest.claim(out, drawn)
        for name, path in drawn.items():
            with staged_file(out / name) as partial:
                shutil.copyfile(path, partial)
    return list(drawn)


def _subtitle(rows: Sequence[SubjectRow]) -> str:
    return f"{sum(row.state.ok for row in rows):,} of {len(rows):,} subjects ok"


def _write_text(path: Path, text: str) -> None:
    with staged_file(path) as partial:
        partial.write_text(text, encoding="utf-8")
