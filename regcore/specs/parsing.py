"""From TOML values to components and back, with no coercion, collecting every fault."""

import math
import operator
import os
import re
from collections.abc import Callable, Container, Mapping
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import attrs

from regcore.errors import InputError, SpecError, suggest
from regcore.options import SLOT_KINDS, HasProblems
from regcore.specs.registry import registry
from regcore.specs.toml import as_path

T = TypeVar("T")

NAME = re.compile(r"[A-Za-z0-9][\w-]*")
_SCALARS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}
_LARGEST = {int: 2**32, float: 1e30}  # what seeds and float32 arithmetic hold
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "exclusiveMinimum": (operator.gt, "above"),
    "maximum": (operator.le, "at most"),
}


def parse(
    cls: type[T], table: Mapping[str, Any], source: str = "the spec", *, removable: Container[str] | None = None
) -> T:
    """Build a component class, or a slot's protocol, from a table. Raises one error with all faults.

    `removable`, where known, are the dotted keys that were set before `false` took their place.
    """
    parser = _Parser(removable)
    built = parser.value(cls, table, "")
    if parser.problems:
        raise SpecError(source, parser.problems)
    return cast(T, built)


def union_members(hint: Any) -> list[Any]:
    """The types that a field takes, apart from None."""
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return [member for member in members if member is not NoneType]


def describe_type(hint: Any) -> str:
    """A field's type in words."""
    if len(members := union_members(hint)) > 1 or members[0] is not hint:
        return " or ".join(map(describe_type, members))
    if get_origin(hint) is Literal:
        return " or ".join(f'"{choice}"' if isinstance(choice, str) else str(choice) for choice in get_args(hint))
    if get_origin(hint) is tuple:
        return f"a list, each {describe_type(get_args(hint)[0])}"
    if get_origin(hint) is dict:
        return f"a table by name, each {describe_type(get_args(hint)[1])}"
    if hint in SLOT_KINDS:
        return f"{'an' if SLOT_KINDS[hint][0] in 'aeiou' else 'a'} {SLOT_KINDS[hint]}"
    return _SCALARS.get(hint, "a table")


class _Parser:
    def __init__(self, removable: Container[str] | None) -> None:
        self.taken = () if removable is None else ("extends",)  # layered tables had this key, which is gone by now
        self.removable = removable
        self.problems: list[str] = []

    def fault(self, place: str, problem: str) -> None:
        self.problems.append(f"{place}: {problem}" if place else problem)

    def value(self, hint: Any, raw: Any, place: str, name: str | None = None) -> Any:
        if hint is Any:
            return raw
        members = union_members(hint)
        if (raw is None or (raw is False and bool not in members)) and NoneType in get_args(hint):
            return None
        for member in members:
            if _fits(member, raw):
                return self.fitting(member, raw, place, name)
        choices = [c for m in members if get_origin(m) is Literal for c in get_args(m) if isinstance(c, str)]
        advice = f"; {suggest(raw, choices)}" if choices and isinstance(raw, str) else ""
        if any(get_origin(member) is tuple for member in members):
            advice = "; a list goes in square brackets, with commas between its values"
        self.fault(place, f"expected {describe_type(hint)}, not {raw!r}{advice}")
        return None

    def fitting(self, hint: Any, raw: Any, place: str, name: str | None) -> Any:
        if get_origin(hint) is tuple:
            return tuple(self.value(get_args(hint)[0], item, f"{place}[{i}]") for i, item in enumerate(raw))
        if get_origin(hint) is dict:
            return self.named(get_args(hint)[1], raw, place)
        if hint in SLOT_KINDS:
            return self.slot(hint, raw, place, name)
        if attrs.has(hint):
            return self.fields(hint, raw, place)
        if hint is Path:
            path = as_path(raw).absolute()
            if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
                self.fault(place, f"{path} does not exist")
            return path
        if hint in (int, float) and abs(raw) > _LARGEST[hint]:
            return self.fault(place, f"is too large: no option takes more than {_LARGEST[hint]:.1e}")
        return float(raw) if hint is float else str(raw) if isinstance(raw, str) else raw

    def named(self, hint: Any, raw: Mapping[str, Any], place: str) -> dict[str, Any]:
        if hint not in SLOT_KINDS:
            removable = () if hint in (bool, Any) else self.removable or ()
            removed = [key for key, item in raw.items() if item is False and f"{place}.{key}" in removable]
            return {key: self.value(hint, item, f"{place}.{key}") for key, item in raw.items() if key not in removed}
        components = [entry.name for entry in registry().entries(SLOT_KINDS[hint])]
        nameless = [key for key, item in raw.items() if isinstance(item, Mapping) and "use" not in item]
        tables = [key for key, item in raw.items() if item is not False and (key in components or key not in nameless)]
        built = {}
        for key, item in raw.items():
            here, known = f"{place}.{key}", key in components
            if not NAME.fullmatch(key):
                self.fault(place, f"{key!r} is no name; use letters, digits, - and _")
            if item is False:
                if not known and self.removable is not None and here not in self.removable:
                    self.fault(here, f"there is no such table to remove; {suggest(key, tables)}")
            elif key in nameless and not known and tables and not get_close_matches(key, components):
                self.fault(here, f'there is no such table; {suggest(key, tables)} (a new one needs use = "NAME")')
            else:
                built[key] = self.value(hint, item, here, key)
        return built

    def slot(self, protocol: type, raw: Any, place: str, name: str | None) -> Any:
        kind = SLOT_KINDS[protocol]
        if not isinstance(raw, str | Mapping):
            return self.fault(place, f"give a {kind}, not the class {raw.__name__}") if isinstance(raw, type) else raw
        options = {"use": raw} if isinstance(raw, str) else dict(raw)
        use = options.pop("use", name)
        if not isinstance(use, str):
            names = ", ".join(entry.name for entry in registry().entries(kind))
            return self.fault(place, f'say which {kind} with use = "NAME": one of {names}')
        try:
            cls = registry().load(kind, str(use))
            if registry().offers("upgrade", f"{kind}:{use}"):
                options = registry().load("upgrade", f"{kind}:{use}")(options)
        except InputError as error:
            return self.fault(place, str(error))
        if not (attrs.has(cls) and issubclass(cls, protocol)):
            return self.fault(place, f"{use!r} is not a @component class with the methods of a {kind}")
        return self.fields(cls, options, place)

    def fields(self, cls: Any, raw: Mapping[str, Any], place: str) -> Any:
        faults_before = len(self.problems)
        fields, hints = attrs.fields_dict(cls), get_type_hints(cls)
        prefix = f"{place}." if place else ""
        values = {}
        for key, item in raw.items():
            if key not in fields:
                known = {*fields, *(() if place else self.taken)} - {key}
                self.fault(prefix + key, f"unknown key; {suggest(key, known)}")
                continue
            unnamed = isinstance(item, Mapping) and "use" not in item
            usual = _default_component(fields[key], hints[key]) if unnamed else None
            values[key] = self.value(hints[key], item, prefix + key, usual)
            self.bounds(values[key], fields[key].metadata.get("bounds", {}), prefix + key)
        for key, field in fields.items():
            if key not in raw and field.default is attrs.NOTHING:
                self.fault(prefix + key, f"missing; give {describe_type(hints[key])}")
        if len(self.problems) > faults_before:
            return None
        try:
            built = cls(**values)
        except (ValueError, TypeError, InputError) as error:
            return self.fault(place, str(error))
        for problem in built.problems() if isinstance(built, HasProblems) else ():
            self.fault(place, problem)
        return built

    def bounds(self, value: Any, bounds: Mapping[str, float], place: str) -> None:
        for number in value if isinstance(value, tuple) else (value,):
            for key, limit in bounds.items():
                holds, words = _BOUNDS[key]
                if isinstance(number, int | float) and not holds(number, limit):
                    self.fault(place, f"must be {words} {limit:g}, not {number:g}")


def _default_component(field: Any, hint: Any) -> str | None:
    """The name of the component that a slot has by default, which a table without `use` gives options to."""
    if not any(member in SLOT_KINDS for member in union_members(hint)):
        return None
    default = field.default.factory() if hasattr(field.default, "factory") else field.default
    return registry().entry_of(type(default)).name if attrs.has(type(default)) else None


def _fits(hint: Any, raw: Any) -> bool:
    origin = get_origin(hint)
    if origin is Literal:
        return any(raw == choice and isinstance(raw, bool) == isinstance(choice, bool) for choice in get_args(hint))
    if origin is tuple:
        return isinstance(raw, list | tuple)
    if hint in SLOT_KINDS:
        return isinstance(raw, (str, Mapping, hint))
    if origin is dict or attrs.has(hint):
        return isinstance(raw, Mapping)
    if isinstance(raw, bool):
        return hint is bool
    if hint is float:
        return isinstance(raw, int) or (isinstance(raw, float) and math.isfinite(raw))
    return isinstance(raw, str | Path) if hint is Path else isinstance(raw, origin or hint)


def unparse(value: Any, hint: Any = None, each: Callable[[Any], Any] = lambda item: item) -> Any:
    """The TOML value, with every default spelt out, that `parse` turns into `value`, a `hint`.

    Every value, however deep, goes through `each` first.
    """
    value = each(value)
    members = [] if hint is None else union_members(hint)
    if attrs.has(type(value)):
        hints = get_type_hints(type(value))
        in_slot = any(member in SLOT_KINDS for member in members)
        table: dict[str, Any] = {"use": registry().entry_of(type(value)).name} if in_slot else {}
        for field in attrs.fields(type(value)):
            if (item := getattr(value, field.name)) is not None:
                table[field.name] = unparse(item, hints[field.name], each)
            elif field.default is not None:
                table[field.name] = False
        return table
    if isinstance(value, tuple):
        inner = next((get_args(member)[0] for member in members if get_origin(member) is tuple), None)
        return [unparse(item, inner, each) for item in value]
    if isinstance(value, Mapping):
        inner = next((get_args(member)[1] for member in members if get_origin(member) is dict), None)
        return {key: unparse(item, inner, each) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value
