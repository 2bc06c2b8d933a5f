"""Reading TOML files, and layering them with `extends` and `--set`."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from regcore.data.text import read_text
from regcore.errors import InputError


class FileText(str):
    """A string that remembers the folder of its file, for when it turns out to be a relative path."""

    folder = Path()


def as_path(text: str | Path) -> Path:
    """A path as typed in a spec or on the command line."""
    return (text.folder if isinstance(text, FileText) else Path()) / os.path.expanduser(text)  # noqa: PTH111


def read_toml(path: Path) -> dict[str, Any]:
    """A file's table. Its relative paths start at its folder, when they are parsed."""
    try:
        return dict(anchored(tomllib.loads(read_text(path)), path.absolute().parent))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def anchored(value: Any, folder: Path) -> Any:
    """A TOML value whose relative paths start at `folder`."""
    if isinstance(value, dict):
        return {key: anchored(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [anchored(item, folder) for item in value]
    if isinstance(value, str):
        value = FileText(value)
        value.folder = folder
    return value


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, except that one which names another component starts afresh."""
    merged = dict(base)
    for key, new in changes.items():
        old = merged.get(key)
        if isinstance(old, str) and isinstance(new, Mapping):
            old = {"use": old}
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            component = old.get("use", key)
            merged[key] = merge(old if new.get("use", component) == component else {}, new)
        else:
            merged[key] = new
    return merged


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key at which two tables differ, with both values. One that is absent is false."""
    for key in {**old, **new}:
        before, after = old.get(key, False), new.get(key, False)
        if isinstance(before, Mapping) and isinstance(after, Mapping) and before.get("use") == after.get("use"):
            yield from differences(before, after, f"{prefix}{key}.")
        elif before != after:
            yield prefix + key, before, after


def nest(key: str, value: Any) -> dict[str, Any]:
    """`a.b` and 1 as `{a = {b = 1}}`."""
    for part in reversed(key.split(".")):
        value = {part.strip(): value}
    return dict(value)


def nested(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table from Python as TOML would give it: dotted keys are tables, keys are text, and numpy's numbers plain."""
    return reduce(merge, (nest(key, value) for key, value in _plain(table).items()), {})


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(type(value), "tolist") else value


def parse_settings(settings: Iterable[str] | None) -> dict[str, Any]:
    """`KEY=VALUE` strings as dotted keys and values. A value that is not TOML is taken as text."""
    values: dict[str, Any] = {}
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as stages.fit.steps=200, not {setting!r}")
        try:
            values[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            values[key.strip()] = text.strip()
    return values
