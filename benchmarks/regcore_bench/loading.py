"""Reading a suite from TOML, with `extends`, and with entries that are set to false taken out."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import attrs

from regcore import InputError, merge, parse, read_toml, registry
from regcore_bench.suite import NO_REGISTRATION, Suite, T, changed


def load_suite(source: str | Path, baseline: str | None = None) -> Suite:
    """From a suite's name or a TOML file."""
    table = _resolve(source, ())
    removed = _take_removed(table)
    if isinstance(pipelines := table.get("pipelines"), Mapping):
        table["pipelines"] = {name: _pipeline(name, entry) for name, entry in pipelines.items()}
    suite = _without(parse(Suite, table, str(source)), removed)
    if baseline is not None:
        tables = {name: changed(layout, baseline=None) for name, layout in suite.tables.items()}
        suite = changed(suite, baseline=baseline, tables=tables)
    if faults := list(suite.faults()):
        raise InputError("\n  ".join([f"{source} is not valid:", *faults]))
    return suite


def _resolve(source: str | Path, visiting: tuple[Path, ...]) -> dict[str, Any]:
    path = Path(_file(source) or registry().find("suite", str(source)).target).resolve()
    if path in visiting:
        raise InputError(f"{path} extends itself")
    table = read_toml(path)
    parent = table.pop("extends", None)
    if parent is None:
        return table
    if not isinstance(parent, str):
        raise InputError(f"extends: expected a suite's name or a TOML file, not {parent!r}")
    return merge(_resolve(parent, (*visiting, path)), table)


def _file(name: str | Path) -> Path | None:
    """The TOML file that a name stands for, beside the file in which the name was written."""
    if Path(name).suffix.lower() != ".toml":
        return None
    return Path(getattr(name, "folder", ""), Path(name).expanduser()).absolute()


def _pipeline(name: str, entry: Any) -> Any:
    entry = {"spec": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, Mapping):
        return entry
    spec = entry.get("spec", name)
    return {**entry, "spec": str(_file(spec) or spec) if isinstance(spec, str) else spec}


def _take_removed(table: dict[str, Any]) -> dict[str, set[str]]:
    """Take out the entries that are set to false, and return their names by kind."""
    removed = {}
    for kind in ("datasets", "pipelines", "metrics", "tables"):
        entries = table.get(kind)
        removed[kind] = {name for name in entries if entries[name] is False} if isinstance(entries, dict) else set()
        for name in removed[kind]:
            del table[kind][name]
    return removed


def _without(suite: Suite, removed: Mapping[str, set[str]]) -> Suite:
    """The suite with no mention of removed entries. A table or target that is left without cases shows nothing."""

    def pruned(part: T) -> T:
        fields = attrs.asdict(cast(Any, part), recurse=False)
        lists = {kind: fields[kind] for kind in ("datasets", "pipelines") if isinstance(fields.get(kind), tuple)}
        changes: dict[str, Any] = {k: tuple(n for n in names if n not in removed[k]) for k, names in lists.items()}
        if fields.get("baseline") in removed["pipelines"]:
            changes["baseline"] = NO_REGISTRATION
        if "bounds" in fields:
            changes["bounds"] = tuple(
                b for b in fields["bounds"] if (b.minus or b.faster_than) not in removed["pipelines"]
            )
        return changed(part, **changes)

    return changed(
        pruned(suite),
        pipelines={name: pruned(pipeline) for name, pipeline in suite.pipelines.items()},
        tables={name: pruned(layout) for name, layout in suite.tables.items()},
        targets=tuple(pruned(target) for target in suite.targets if target.pipeline not in removed["pipelines"]),
        true_motion=tuple(name for name in suite.true_motion if name not in removed["metrics"]),
    )
