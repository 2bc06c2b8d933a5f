"""The JSON Schema of specs and the component reference, both made from the components' fields."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import attrs
import typer

from regcore import SLOT_KINDS, Entry, InputError, Spec, describe_type, registry, union_members, unparse

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", Path: "string"}
_BENCHMARK_KINDS = ("dataset", "metric")  # they become slots only once the benchmark is imported


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the component reference instead.")] = False,
) -> None:
    """Print the JSON Schema of specs, for an editor."""
    typer.echo(reference_markdown() if markdown else json.dumps(json_schema(), indent=1) + "\n", nl=False)


def _components(kind: str) -> Iterator[tuple[Entry, Any]]:
    for entry in registry().entries(kind):
        try:
            cls = registry().load(kind, entry.name)
        except InputError:
            continue  # one broken plugin must not cost the others their completion
        if attrs.has(cls):
            yield entry, cls


def _default(field: Any, hint: Any) -> Any:
    default = field.default.factory() if hasattr(field.default, "factory") else field.default
    return None if default is attrs.NOTHING else unparse(default, hint)


def json_schema() -> dict[str, Any]:
    """Nothing is required in it, because `extends` may supply any key."""
    definitions: dict[str, Any] = {}
    for kind in list(SLOT_KINDS.values()):
        tables = {entry.name: _table(cls, entry) for entry, cls in _components(kind)}
        definitions[kind] = {"anyOf": [{"enum": list(tables)}, *tables.values()]} if tables else False
    schema = _table(Spec)
    presets = [entry.name for entry in registry().entries("preset")]
    schema["properties"]["extends"] = {
        "description": "A preset or a TOML file to start from.",
        "anyOf": [{"enum": presets}, {"type": "string"}],
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "definitions": definitions}


def _table(cls: Any, entry: Entry | None = None) -> dict[str, Any]:
    hints = get_type_hints(cls)
    properties = {"use": {"const": entry.name, "description": entry.summary}} if entry else {}
    for field in attrs.fields(cls):
        about = {"description": field.metadata.get("help"), "default": _default(field, hints[field.name])}
        properties[field.name] = _value(hints[field.name], field.metadata.get("bounds", {})) | {
            key: item for key, item in about.items() if item not in (None, "")
        }
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _value(hint: Any, bounds: dict[str, float]) -> dict[str, Any]:
    members = union_members(hint)
    if members != [hint]:
        unset = [{"const": False}] if len(members) < len(get_args(hint)) else []
        return {"anyOf": [*(_value(member, bounds) for member in members), *unset]}
    if get_origin(hint) is Literal:
        return {"enum": list(get_args(hint))}
    if get_origin(hint) is tuple:
        return {"type": "array", "items": _value(get_args(hint)[0], bounds)}
    if get_origin(hint) is dict:
        item = get_args(hint)[1]
        return {"type": "object", "additionalProperties": _value(item | None if item in SLOT_KINDS else item, {})}
    if hint in SLOT_KINDS:
        return {"allOf": [{"$ref": f"#/definitions/{SLOT_KINDS[hint]}"}]}
    if attrs.has(hint):
        return _table(hint)
    return {"type": _TYPES[hint], **bounds} if hint in _TYPES else {}


def reference_markdown() -> str:
    """A page that lists the presets and components."""
    lines = ["# Components", "", "Made by `regcore schema --markdown` from the components' own fields.", ""]
    lines += ["## Presets", "", "| Name | What it is |", "|---|---|"]
    lines += [f"| `{e.name}` | {e.summary} |" for e in registry().entries("preset")]
    lines += ["", "## Top level of a spec", *_options(Spec)]
    for kind in sorted({*SLOT_KINDS.values(), *_BENCHMARK_KINDS}):
        chosen = list(_components(kind))
        lines += ["", f"## Kind: {kind}"] if chosen else []
        for entry, cls in chosen:
            lines += ["", f"### `{entry.name}`", "", inspect.cleandoc(cls.__doc__ or entry.summary), *_options(cls)]
    return "\n".join(lines) + "\n"


def _options(cls: Any) -> list[str]:
    rows = list(_option_rows(cls, ""))
    return ["", "| Option | Takes | Default | Meaning |", "|---|---|---|---|", *rows] if rows else []


def _option_rows(cls: Any, prefix: str) -> Iterator[str]:
    hints = get_type_hints(cls)
    for field in attrs.fields(cls):
        hint = hints[field.name]
        default = _default(field, hint)
        if field.default is attrs.NOTHING:
            shown = "required"
        elif isinstance(default, dict) and "use" in default:
            shown = f"`{default['use']}`"
        else:
            shown = "" if default in (None, "", {}) else f"`{json.dumps(default, ensure_ascii=False)}`"
        meaning = field.metadata.get("help", "").replace("|", "\\|")
        yield f"| `{prefix}{field.name}` | {describe_type(hint)} | {shown} | {meaning} |"
        for member in union_members(hint):
            for nested in filter(attrs.has, (member, *get_args(member))):
                yield from _option_rows(nested, f"{prefix}{field.name}.")
