"""What a stored result depends on, so that it is used again only while all of that is unchanged."""

from __future__ import annotations

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import attrs

from regcore import digest_files, registry


def digest(value: Any) -> str:
    """Of anything made of attrs instances, containers and scalars. A path stands for its contents."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return digest_files(value)
    if attrs.has(type(value)):
        return [type(value).__module__, type(value).__qualname__, attrs.asdict(value, recurse=False)]
    return dict(value) if isinstance(value, Mapping) else repr(value)


@attrs.frozen
class Code:
    sources: dict[str, str]
    """A digest for each package of the core or a plugin."""
    versions: dict[str, str]
    """Of the distributions that those belong to or import."""


class CodeReader:
    """Follows imports from a module through the core and the plugins, a whole subpackage at a time.

    Files are read once for each reader. Comments and layout do not count.
    """

    def __init__(self) -> None:
        components = (entry.target for entry in registry().entries() if not entry.target.endswith(".toml"))
        self._followed = {"regcore", *(target.split(":")[0].split(".")[0] for target in components)}
        self._units: dict[Path, tuple[str, set[str]]] = {}

    def behind(self, modules: Iterable[str]) -> Code:
        sources: dict[str, str] = {}
        waiting, seen = list(modules), set()
        while waiting:
            module = waiting.pop()
            if module in seen:
                continue
            seen.add(module)
            if module.split(".")[0] in self._followed and (unit := _unit_of(module)):
                name, path = unit
                if path not in self._units:
                    self._units[path] = _read_unit(name, path)
                sources[name], imported = self._units[path]
                waiting += imported
        owners = {owner for module in seen for owner in _distributions().get(module.split(".")[0], ())}
        return Code(dict(sorted(sources.items())), {owner: _version(owner) for owner in sorted(owners)})


_distributions = cache(metadata.packages_distributions)
_version = cache(metadata.version)


def _unit_of(module: str) -> tuple[str, Path] | None:
    """The innermost package that holds a dotted name, or the lone module that it is. Nothing is imported."""
    name, *rest = module.split(".")
    spec = None if name == "__main__" else util.find_spec(name)
    if spec is None:
        script = getattr(sys.modules.get(name), "__file__", None)
        return (name, Path(script)) if script else None
    if not spec.submodule_search_locations:
        return (name, Path(spec.origin)) if spec.origin else None
    for location in map(Path, spec.submodule_search_locations):
        if not rest or any(location.glob(f"{rest[0]}*")):
            break
    while rest and (location / rest[0] / "__init__.py").exists():
        location, name = location / rest[0], f"{name}.{rest.pop(0)}"
    return name, location


def _read_unit(name: str, path: Path) -> tuple[str, set[str]]:
    """A digest of a package's own code and data, and the names that it imports."""
    contents, imported = {}, set()
    for file in [path] if path.is_file() else _own_files(path):
        key = file.relative_to(path.parent).as_posix()
        if file.suffix != ".py":
            contents[key] = hashlib.sha256(file.read_bytes()).hexdigest()
            continue
        tree = ast.parse(file.read_bytes())
        contents[key] = ast.dump(tree)
        if file.name != "plugin.py":  # it imports all that its package offers, and runs none of it
            imported |= set(_imports(tree, name))
    return digest(contents), imported


def _own_files(folder: Path) -> Iterator[Path]:
    """All but subpackages, which count only if they are imported, and TOML files, which count once resolved."""
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix != ".toml":
            yield path
        elif path.is_dir() and path.name != "__pycache__" and not (path / "__init__.py").exists():
            yield from _own_files(path)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join([*parents, *filter(None, [node.module])])
            yield from (f"{base}.{alias.name}" for alias in node.names)
