"""Reading a suite from TOML, with `extends`, and with entries that are set to false taken out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import attrs

from regcore import InputError, merge, parse, read_toml, registry
from regcore_bench.suite import NO_REGISTRATION, Pipeline, Suite, T, changed


def load_suite(source: str | Path, baseline: str | None = None) -> Suite:
    """From a suite's name or a TOML file."""
    table = _resolve(source, ())
    removed = _take_removed(table)
    if isinstance(pipelines := table.get("pipelines"), Mapping):
        table["pipelines"] = {name: _pipeline(name, entry) for name, entry in pipelines.items()}
    suite = _swept(_without(parse(Suite, table, str(source)), removed))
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


def _swept(suite: Suite) -> Suite:
    """The suite with each sweep's rows in its place. A table or target that names the sweep gets them all."""
    rows = {name: list(_combinations(name, pipeline)) for name, pipeline in suite.pipelines.items()}
    names = [name for found in rows.values() for name, _ in found]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"pipelines: two rows would be named {repeated[0]!r}; a sweep's values must differ")

    def expanded(name: str) -> list[str]:
        return [row for row, _ in rows[name]] if name in rows else [name]

    return changed(
        suite,
        pipelines={name: row for found in rows.values() for name, row in found},
        tables={
            key: changed(table, pipelines=table.pipelines and tuple(r for n in table.pipelines for r in expanded(n)))
            for key, table in suite.tables.items()
        },
        targets=tuple(changed(target, pipeline=row) for target in suite.targets for row in expanded(target.pipeline)),
    )


def _combinations(name: str, pipeline: Pipeline) -> Iterator[tuple[str, Pipeline]]:
    """Rows are named by their values, so that a longer list keeps the earlier runs."""
    lists = dict(_dotted(pipeline.sweep, f"pipelines.{name}.sweep"))
    ends = [key.rpartition(".")[2] for key in lists]
    labels = ends if len(set(ends)) == len(ends) else list(lists)
    for values in itertools.product(*lists.values()):
        words = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
        title = ", ".join([pipeline.title or name, *map(" = ".join, zip(labels, words, strict=True))])
        row = "_".join([name, *(re.sub(r"[^\w.-]+", "-", word) for word in words)])
        yield row, changed(pipeline, title=title, set=pipeline.set | dict(zip(lists, values, strict=True)), sweep={})


def _dotted(table: Mapping[str, Any], place: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{rest}", values) for rest, values in _dotted(value, f"{place}.{key}"))
        elif isinstance(value, list) and value:
            yield key, value
        else:
            raise InputError(f"{place}.{key}: expected a list of the values to try, such as [1, 2], not {value!r}")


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
