"""All that results of earlier releases need, so that they open. The rest of the core knows only today's form.

A plugin does the same for its own components' stored options, with an `Entry` of the kind `upgrade`.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from regcore.results.publishing import published
from regcore.specs.spec import Spec
from regcore.specs.toml import differences

_CLOCK_SLACK_SECONDS = 5  # for the files that were written just after the summary


def upgraded_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Release 0.1 had no studies and no methods paragraph."""
    lone = {"main": {"frames": summary["frames"], "reference": summary["reference"]}}
    return {"series": lone, "main_series": "main", "registration_methods": "", **summary}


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
