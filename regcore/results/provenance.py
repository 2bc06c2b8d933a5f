"""What a summary records of how its result was made."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np
import torch

from regcore.context import Context
from regcore.data.series import Series
from regcore.data.study import Study
from regcore.data.trace import Trace
from regcore.specs.registry import DISTRIBUTION, registry
from regcore.specs.spec import Spec, components_of
from regcore.specs.wording import in_words

_OF_THE_REGISTRATION = ("description", "registration_notes", "registration_seconds", "seed", "threads", "device", "tag")


def of_run(spec: Spec, as_read: Study, study: Study, trace: Trace, context: Context) -> dict[str, Any]:
    """Its `registration_notes` stay with a result whatever labels it is given later."""

    def still_true(name: str, series: Series) -> Series:
        return attrs.evolve(series, notes=tuple(note for note in series.notes if note in study.get(name, series).notes))

    return _of_spec(spec) | {
        "registration_methods": " ".join(" ".join(dict.fromkeys(context.methods)).split()),
        "registration_notes": [*as_read.with_each(still_true).all_notes, *trace.notes],
        "notes": context.notes,
        "registration_seconds": round(trace.seconds, 3),
        "seed": context.seed,
        "threads": torch.get_num_threads(),
        "device": context.device.type,
    }


def of_reanalysis(summary: Mapping[str, Any], spec: Spec, context: Context) -> dict[str, Any]:
    """The stored record, with the labeller and the analyses of `spec` in place of its own."""
    now = _of_spec(spec)
    solvers = {k: v for k, v in summary["components"].items() if not k.startswith(("labeller:", "analysis:"))}
    return {key: summary[key] for key in _OF_THE_REGISTRATION} | {
        "registration_methods": summary["registration_methods"],
        "versions": now["versions"] | summary["versions"],
        "notes": context.notes,
        "analysis_versions": now["versions"],
        "components": solvers | now["components"],
    }


def later_methods(about: Mapping[str, Any]) -> str:
    """What the methods paragraph says of the user's edits, and of `analyze`."""
    edits = about.get("edits", {})
    parts = sorted({key.rpartition("/")[2] for key in edits.get("parts", ())})
    settings = [key.removeprefix("analyses.") for key in edits.get("settings", ())]
    sentences = [f"A reader drew or corrected the {in_words(*parts)}."] * bool(parts)
    sentences += [f"A reader set {in_words(*settings)}."] * bool(settings)
    if version := about.get("analysis_versions", {}).get(DISTRIBUTION):
        sentences.append(f"The measures were taken again with regcore {version}, and the registration was kept.")
    return " ".join(sentences)


def _of_spec(spec: Spec) -> dict[str, Any]:
    entries = [registry().entry_of(type(part)) for part in components_of(spec)]
    packages = dict.fromkeys([DISTRIBUTION, *(entry.package for entry in entries if entry.package)])
    return {
        "description": spec.description,
        "versions": {name: registry().versions.get(name) or version(name) for name in packages}
        | {"torch": str(torch.__version__), "numpy": np.__version__},
        "components": {f"{entry.kind}:{entry.name}": entry.package for entry in entries},
    }
