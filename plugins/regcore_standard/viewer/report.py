"""A result's report: its first screen, the analyses' sections, and how it was made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Findings, Picture, Result, Section, Table, Trace, readable, title_of
from regcore_standard.viewer.encoding import Json
from regcore_standard.viewer.items import Curve, Sparkline
from regcore_standard.viewer.page import Document, document, page_of

BATCH_TAG = "batch:"
"""How the tag begins of a result that lies in a cohort's folder."""
_SCALED = {"mm²/s": (1e3, "10⁻³ mm²/s")}


def document_of(result: Result) -> Document:
    """A result's report as this release would write it, whichever release stored the result.

    The analyses run again in memory, and the page shows what they find now. Nothing is written.
    """
    return _document(result.subject, result.summary, result.findings(), result.trace)


def render_report(subject: str, summary: Mapping[str, Any], findings: Sequence[Findings], trace: Trace) -> str:
    """The text of `report.html`."""
    return page_of(_document(subject, summary, findings, trace))


def sections_of(findings: Sequence[Findings], trace: Trace, notes: Sequence[str] = ()) -> list[Section]:
    """The analyses' sections, the notes, and those on the solvers."""
    strips = [Picture.from_array(strip, caption, lossy=True) for caption, strip in trace.previews.items()]
    about = "The reference frame, then a few others, as the solver saw them. Results use the original frames."
    losses = [
        Sparkline(f"Loss of stage {name}", [Curve("loss", np.arange(len(loss)), loss)], "step", "loss")
        for name, loss in trace.losses.items()
    ]
    return [
        *(section for found in findings for section in found.sections),
        *([Section("Notes", notes)] if notes else []),
        *([Section("Preprocessing", [about, *strips])] if strips else []),
        *([Section("Loss", losses)] if losses else []),
    ]


def _document(subject: str, summary: Mapping[str, Any], findings: Sequence[Findings], trace: Trace) -> Document:
    closing = [Section("Methods", [summary["methods"]]), Section("Run", [_record(summary)])]
    return document(
        subject,
        [*sections_of(findings, trace, summary["notes"]), *closing],
        [measure for found in findings for measure in _main_measures(found)],
        checks=[check for found in findings for check in found.checks],
        corrected=_corrections(summary.get("edits", {})),
        in_cohort=str(summary.get("tag")).startswith(BATCH_TAG),
        figures=True,
    )


def _main_measures(found: Findings) -> Iterator[Json]:
    """Those with a short title come first. The measures `interval_low_NAME` and `_high_` give a 90% interval."""
    order = {name: place for place, name in enumerate(found.titles)}
    # Text under the title of a null measure says why, and takes its place.
    reasons = {found.titles.get(name, name) for name in found.headline if isinstance(found.measures[name], str)}
    for name in sorted(found.headline, key=lambda name: order.get(name, len(order))):
        words, _, unit = title_of(name).removesuffix(")").partition(" (")
        factor, unit = _SCALED.get(unit, (1, unit))
        value = found.measures[name]
        ends = [found.measures.get(f"interval_{end}_{name}") for end in ("low", "high")]
        text, low, high = (
            readable(factor * own if isinstance(own, float | np.floating) else own, name) for own in (value, *ends)
        )
        if text == "–" and found.titles.get(name) in reasons:
            continue
        yield {
            "name": name,
            "title": found.titles.get(name, words),
            "text": text,
            "unit": unit * (text != "–"),
            "interval": f"{low} to {high}" if "–" not in (text, low, high) else "",
            "meaning": found.meanings.get(name, ""),
            "wordy": isinstance(value, str),
        }


def _corrections(edits: Mapping[str, Any]) -> str:
    parts = [" of ".join(reversed(key.split("/"))) for key in edits.get("parts", ())]
    settings = (key.split(".")[2] if key.count(".") > 1 else key for key in edits.get("settings", ()))
    words = (title_of(key).removesuffix(" ras (mm)") for key in settings)
    return ", ".join(dict.fromkeys([*(f"the {part}" for part in parts), *words]))


def _record(summary: Mapping[str, Any]) -> Table:
    several = len(summary["series"]) > 1
    made_by = {
        **({"pipeline": summary["description"]} if summary["description"] else {}),
        **({"series": ", ".join(summary["series"]), "main series": summary["main_series"]} if several else {}),
        "frames": summary["frames"],
        "reference frame": summary["reference"],
        **{key: summary[key] for key in ("seed", "threads", "device")},
        **summary["versions"],
    }
    return Table({"setting": list(made_by), "value": list(map(str, made_by.values()))})
