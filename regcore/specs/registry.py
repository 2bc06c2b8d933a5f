"""Finding plugins. Listing them imports none of their heavy modules."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import pluggy

from regcore.errors import InputError, RegcoreError, suggest
from regcore.specs.toml import read_toml

API_VERSION = 1
DISTRIBUTION = "regcore-imaging"
GROUP = "regcore"

hookimpl = pluggy.HookimplMarker(GROUP)


@attrs.frozen
class Entry:
    """Something that a plugin offers, named in strings so that listing it imports nothing.

    | `kind` | `target` |
    |---|---|
    | a protocol's, such as `loss` | the component, as `module:Class` |
    | `command` | `module:function`, of which Typer makes `regcore NAME` |
    | `python` | `module:object`, which becomes `regcore.NAME` in Python |
    | `upgrade`, named `KIND:COMPONENT` | `module:function` from that component's options, old or new, to today's |
    | `shortcut` | the dotted key of a spec that `--NAME` sets in `run` and `batch` |
    | `preset` | the path of a TOML file |

    Examples:
        >>> @hookimpl
        ... def regcore_entries():
        ...     return [Entry("loss", "quartic", "my_package.losses:Quartic", "The fourth power of the difference.")]
    """

    kind: str
    name: str
    target: str
    summary: str
    package: str = attrs.field(default="", kw_only=True)
    """The distribution that owns it, which the registry fills in."""


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def regcore_entries(self) -> list[Entry]:
        """What a plugin offers. Its module may set `REGCORE_API` to the API version it was made for."""
        raise NotImplementedError


def presets_in(folder: Path, kind: str = "preset") -> list[Entry]:
    """An entry for each TOML file in a folder, summarised by its `description`."""
    return [
        Entry(kind, path.stem, str(path), read_toml(path).get("description", ""))
        for path in sorted(folder.glob("*.toml"))
    ]


class Registry:
    def __init__(self) -> None:
        self._claims: dict[tuple[str, str], list[Entry]] = {}
        self._loaded: dict[Entry, Any] = {}
        self._failures: list[str] = []
        self.versions: dict[str, str] = {}
        """The version of each distribution that has a plugin."""

    def add_plugin(self, point: metadata.EntryPoint) -> None:
        """Take in one entry point. If it is broken, that becomes one of `problems`."""
        package = point.dist.name if point.dist else point.name
        try:
            module = point.load()
            made_for = getattr(module, "REGCORE_API", API_VERSION)
            if made_for != API_VERSION:
                raise RegcoreError(
                    f"it is made for plugin API {made_for} and this regcore has API {API_VERSION}; "
                    "upgrade whichever is older"
                )
            manager = pluggy.PluginManager(GROUP)
            manager.add_hookspecs(_Hooks)
            manager.register(module)
            manager.check_pending()
            offers = manager.hook.regcore_entries()
            if not offers:
                raise RegcoreError("it has no @hookimpl function regcore_entries that returns entries")
            entries = [attrs.evolve(entry, package=package) for offer in offers for entry in offer]
        except (Exception, SystemExit) as error:
            self._failures.append(f"plugin {point.name!r} of {package} was left out: {_describe(error)}")
            return
        self.versions[package] = point.dist.version if point.dist else ""
        for entry in entries:
            self._claims.setdefault((entry.kind, entry.name), []).append(entry)

    def add(self, kind: str, name: str, cls: Callable[..., Any]) -> None:
        """Offer a class or a function in this process alone, as from a notebook."""
        entry = Entry(kind, name, f"{cls.__module__}:{cls.__qualname__}", cls.__doc__ or "")
        self._claims[kind, name] = [entry]
        self._loaded[entry] = cls

    @property
    def problems(self) -> list[str]:
        return self._failures + [_clash(claims) for claims in self._claims.values() if len(claims) > 1]

    def entries(self, kind: str | None = None) -> list[Entry]:
        return [entry for key, claims in sorted(self._claims.items()) if kind in (None, key[0]) for entry in claims]

    def offers(self, kind: str, name: str) -> bool:
        return (kind, name) in self._claims

    def find(self, kind: str, name: str) -> Entry:
        claims = self._claims.get((kind, name))
        if not claims:
            hint = suggest(name, (entry.name for entry in self.entries(kind)))
            left_out = "".join(f" ({failure})" for failure in self._failures)
            raise InputError(f"no {kind} is named {name!r}; {hint}{left_out}")
        if len(claims) > 1:
            raise InputError(_clash(claims))
        return claims[0]

    def load(self, kind: str, name: str) -> Any:
        """The class or function behind a name."""
        entry = self.find(kind, name)
        if entry not in self._loaded:
            try:
                self._loaded[entry] = pkgutil.resolve_name(entry.target)
            except Exception as error:
                raise InputError(f"{kind} {name!r} of {entry.package} cannot be loaded: {_describe(error)}") from error
        return self._loaded[entry]

    def entry_of(self, cls: type) -> Entry:
        """The entry under which a class is offered."""
        for entry, loaded in self._loaded.items():
            if loaded is cls:
                return entry
        for entry in self.entries():
            if entry.target.endswith(f":{cls.__qualname__}") and self.load(entry.kind, entry.name) is cls:
                return entry
        raise InputError(f"{cls.__qualname__} is offered by no plugin; list it in one, or use registry().add")


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, RegcoreError) else f"{type(error).__name__}: {error}"


def _clash(claims: list[Entry]) -> str:
    owners = " and ".join(entry.package for entry in claims)
    return f"{claims[0].kind} {claims[0].name!r} is claimed by both {owners}; uninstall one, or rename it"


def discover() -> Registry:
    found = Registry()
    for point in metadata.entry_points(group=GROUP):
        found.add_plugin(point)
    return found


@cache
def registry() -> Registry:
    """What every installed plugin offers. `entries(kind)` lists it, `load(kind, name)` imports it, `add` adds to it."""
    return discover()
