"""What cohorts that earlier releases stored need, so that they open."""

import html
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from regcore import typed_cell
from regcore_cohort.exclusions import read_exclusions
from regcore_cohort.identities import remember_results
from regcore_cohort.key import Key, last_number, numbered
from regcore_cohort.manifest import MARKER, METHODS, PAGE, RESULTS, WRITTEN, Manifest, Member, summary_or_none
from regcore_cohort.publishing import checksum
from regcore_standard.formats.spreadsheets import read_table

_FIRST_COLUMNS = ("id", "status", "reason", "flags")
_SVG_DATE = re.compile(rb"<dc:date>(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")
_CLOCK_SLACK_SECONDS = 5  # for the files of a folder that has been copied


def upgraded_manifest(out: Path) -> Manifest:
    """Releases up to 0.2 knew subjects by their folders' names, and kept no checksums."""
    manifest = Manifest.read(out)
    if manifest.identities or not (out / MARKER).exists():
        return manifest
    results = [path.parent.name for path in sorted(out.glob("[!.]*/summary.json"))]
    if not manifest.members and (out / RESULTS).exists():
        manifest.members = _members_in_results(out, results)
    members = [member.id for member in manifest.members]
    key = Key.read(out, manifest.ids())
    manifest.keyed = not manifest.by_hand and not key.rows.keys().isdisjoint(members)
    # A row of the key, and with it the last number, may have been deleted since.
    numbers = {numbered(number + 1) for number in range(min(last_number([*members, *key.rows]), 10**5) + 1)}
    gone = [name for name in read_exclusions(out, {}) if manifest.keyed and name in numbers]
    added = [name for cells in manifest.added.values() for name in cells]
    remember_results(out, manifest, dict.fromkeys([*members, *results, *gone, *added]))
    for member in manifest.members if manifest.keyed else ():
        for name in [name for name in member.columns if name.lower() not in key.header]:
            manifest.facts.setdefault(name, {})[member.id] = member.columns.pop(name)
    unedited = [*(name for name in WRITTEN if _is_unedited(out, name)), *_unedited_figures(out, manifest)]
    manifest.checksums = {name: [checksum(out / name)] for name in unedited}
    return manifest


def _is_unedited(out: Path, name: str) -> bool:
    if not (out / name).is_file():
        return False
    if name == METHODS and (out / PAGE).is_file():  # the page has it too
        section = (out / PAGE).read_text("utf-8", "replace").partition(">Methods</h2>")[2].partition("<h2")[0]
        paragraphs = map(html.unescape, re.findall("<p>(.*?)</p>", section, re.DOTALL))
        return (out / name).read_text("utf-8", "replace") == "\n\n".join(paragraphs) + "\n"
    return (out / name).stat().st_mtime <= (out / MARKER).stat().st_mtime + _CLOCK_SLACK_SECONDS


def _unedited_figures(out: Path, manifest: Manifest) -> list[str]:
    """Only their dates tell. In a copy those are no longer near the one within an SVG, and all figures are kept."""
    paths = [out / name for name in manifest.files if name not in WRITTEN and (out / name).is_file()]
    stamps = {path: _SVG_DATE.search(path.read_bytes()) for path in paths}
    delays = (
        path.stat().st_mtime - datetime.fromisoformat(own[1].decode()).timestamp()
        for path, own in stamps.items()
        if own
    )
    if not any(0 <= delay + 1 < 2 * _CLOCK_SLACK_SECONDS for delay in delays):
        return []
    return [
        path.relative_to(out).as_posix() for path in paths if path.stat().st_mtime <= (out / MARKER).stat().st_mtime
    ]


def _members_in_results(out: Path, results: list[str]) -> list[Member]:
    """Release 0.1 listed the subjects in `results.csv` alone, with the user's columns after the others."""
    measures = {name for result in results for name in (summary_or_none(out / result) or {}).get("headline", ())}
    table = read_table(out / RESULTS, lambda keys: set(_FIRST_COLUMNS) <= keys, "a batch's columns")
    own = {name: key for key, name in table.header.items() if name not in (*_FIRST_COLUMNS, *measures)}
    return [
        Member(
            id=typed_cell(row["id"]),
            columns={name: typed_cell(row[key]) for name, key in own.items()},
            tag=None if row["status"] == "ok" else "",
            failure="" if row["status"] == "ok" or "not run yet" in row["reason"] else "it failed; run the batch again",
        )
        for row in table.rows.values()
    ]


def has_long_tables(summary: Mapping[str, Any]) -> bool:
    """In release 0.1, a result's `regional.csv` or `curves.csv` could only be a plugin's own table of that name."""
    return "meanings" in summary


def has_thin_methods(summary: Mapping[str, Any]) -> bool:
    """Before 0.3, a methods paragraph was its preset's, whatever was done."""
    return bool(
        re.match(r"0\.[12]\.", summary.get("analysis_versions", summary["versions"]).get("regcore-imaging", ""))
    )
