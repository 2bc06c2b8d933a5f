"""All that results of earlier releases need, so that they open. The rest of the core knows only today's form.

A plugin does the same for its own components' stored options, with an `Entry` of the kind `upgrade`.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from regcore.data.study import Study
from regcore.errors import InputError
from regcore.results.publishing import published
from regcore.specs.spec import Spec, load_spec
from regcore.specs.toml import differences, read_toml
from regcore.specs.wording import OUTLINED, in_words

_CLOCK_SLACK_SECONDS = 5  # for the files that were written just after the summary


def upgraded_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Release 0.1 had no studies and no methods paragraph. That of 0.2 spoke of further series where it had none."""
    lone = {"main": {"frames": summary["frames"], "reference": summary["reference"]}}
    found = {"series": lone, "main_series": "main", "registration_methods": "", "methods": "", **summary}
    for key in ("registration_methods", "methods") if len(found["series"]) == 1 else ():
        found[key] = re.sub(r" [^.]*, where there were any, were tracked [^.]*\.", "", found[key])
    return {"no_statistics": [], "alike_in_cohort": {}, **found}


def with_segmenter(summary: Mapping[str, Any], folder: Path, study: Study) -> dict[str, Any]:
    """The `registration_methods` of release 0.2 left out the segmenter."""
    said, used = (
        summary["registration_methods"],
        (s.segmentation or (s.labels and s.labels.automatic) for s in study.values()),
    )
    if summary["versions"]["regcore-imaging"].startswith("0.2.") and any(used):
        with suppress(InputError, KeyError):  # its plugin has gone
            first = OUTLINED.format(
                in_words(load_spec({"segmenter": read_toml(folder / "spec.toml")["segmenter"]}).segmenter)
            )
            said = first + " " + said.removeprefix(first).lstrip()
    return {**summary, "registration_methods": said}


def has_outdated_stages(summary: Mapping[str, Any]) -> bool:
    """The specs of releases 0.1 and 0.2 spell out options that no longer suit today's solvers."""
    return bool(summary["versions"]["regcore-imaging"].startswith(("0.1.", "0.2.")))


def upgraded_series(known: Mapping[str, Any]) -> dict[str, Any]:
    """Of `series.json`. Release 0.1 had no segmenters."""
    return {"automatic_labels": False, "segmentation_names": {}, **known}


def changed_by_date(summary_file: Path, names: Iterable[str]) -> list[str]:
    """Release 0.1 kept no checksums, so a file counts as saved over if it is newer than the summary."""
    written = summary_file.stat().st_mtime + _CLOCK_SLACK_SECONDS
    return [name for name in names if (summary_file.parent / name).stat().st_mtime > written]


def has_unrecorded_edits(summary: Mapping[str, Any]) -> bool:
    """Release 0.1 tells only that a result was analysed again, so all that may be the user's counts as theirs."""
    return "edits" not in summary and "analysis_versions" in summary


def unusual_settings(spec: Spec) -> dict[str, Any]:
    """For such a result: by dotted key, the labeller's and the analyses' options that are not at their defaults."""
    parts = {f"analyses.{name}.": analysis for name, analysis in spec.analyses.items()}
    settings: dict[str, Any] = {}
    for prefix, part in [*parts.items(), *([("labels.", spec.labels)] if spec.labels else [])]:
        usual = {}
        with suppress(TypeError):  # it has options with no default
            usual = published(type(part)())
        settings |= {key: value for key, _, value in differences(usual, published(part), prefix)}
    return settings
