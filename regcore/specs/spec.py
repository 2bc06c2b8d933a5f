"""A pipeline's specification, from a preset's name, a TOML file or a table."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import attrs
import tomli_w

from regcore.errors import InputError
from regcore.options import SLOT_KINDS, option
from regcore.protocols import Analysis, Arranger, Labeller, Preprocessor, Reader, Segmenter, Solver
from regcore.specs.parsing import parse, unparse
from regcore.specs.registry import registry
from regcore.specs.toml import as_path, merge, nested, read_toml

ANALYSIS_KEYS = ("labels", "analyses", "duration_ms")
"""The keys of a spec that can change without registering again."""
_REGISTRATION_KEYS = ("arranger", "segmenter", "preprocess", "stages", "interpolation")


@attrs.frozen(kw_only=True)
class Spec:
    """read → segment → preprocess → stages → resample the original frames once → analyses."""

    description: str = option(default="", help="One line for `regcore list` and the report.")
    methods: str = option(default="", help="Your own sentences on the registration, for the methods paragraph.")
    reference: int | Literal["first", "brightest"] = option(
        default="first", help="The frame that the others are brought onto, counted from 0.", at_least=0
    )
    duration_ms: float | None = option(
        default=None, above=0, help="How long the frames last in all, such as one cycle. It replaces the file's times."
    )
    readers: dict[str, Reader] = option(factory=dict, help="Options for readers; the rest keep their defaults.")
    arranger: Arranger | None = option(
        default=None, help="Chooses and names the series of a study. Without it, one series is read."
    )
    labels: Labeller | None = option(default=None, help="Names the structures in `--labels`.")
    segmenter: Segmenter | None = option(default=None, help="Finds the structures in every frame; `--labels` win.")
    preprocess: dict[str, Preprocessor] = option(factory=dict, help="Run in order; only the stages see them.")
    stages: dict[str, Solver] = option(factory=dict, help="Run in order and composed.")
    interpolation: Literal["nearest", "linear", "cubic"] = option(
        default="linear", help="How the original frames are resampled."
    )
    analyses: dict[str, Analysis] = option(factory=dict, help="What is measured and reported.")

    def to_toml(self) -> str:
        """With every default spelt out."""
        return tomli_w.dumps(unparse(self))


SpecSource = str | Path | Mapping[str, Any] | Spec
"""A preset's name, a TOML file, a table or a spec."""


def load_spec(source: SpecSource, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Resolve `extends`, apply dotted `overrides` such as `{"stages.fit.steps": 50}`, and validate."""
    if not isinstance(source, str | Path | Mapping | Spec):
        raise InputError(f"a spec is a preset's name, a TOML file or a dictionary, not {type(source).__name__}")
    changes = _override_layers(overrides)
    if isinstance(source, Spec) and not changes:
        return source
    layers = _layers(unparse(source) if isinstance(source, Spec) else source, ()) + changes
    name = str(source) if isinstance(source, str | Path) else "the spec"
    removable = {key for layer in layers for key, value in _entries(layer) if value is not False}
    return _with_departures(parse(Spec, reduce(merge, layers), name, removable=removable), layers)


def overridden_keys(overrides: Mapping[str, Any] | None) -> list[str]:
    """The dotted key of each value in `overrides`, whether they are dotted or nested."""
    return _leaves(_override_layers(overrides))


def _override_layers(overrides: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    if overrides is not None and not isinstance(overrides, Mapping):
        raise InputError(f'overrides is a dictionary, such as {{"stages.fit.steps": 50}}, not {overrides!r}')
    return [nested({key: value}) for key, value in (overrides or {}).items()]


def _with_departures(spec: Spec, layers: list[dict[str, Any]]) -> Spec:
    """`methods` describes the layer that states it, so later changes to the registration are named after it."""
    stated = max((index for index, layer in enumerate(layers) if "methods" in layer), default=0)
    changed = [key for key in _leaves(layers[stated + 1 :]) if key.split(".")[0] in _REGISTRATION_KEYS]
    if not spec.methods or not changed:
        return spec
    return attrs.evolve(spec, methods=f"{spec.methods} This run departs from that method in {', '.join(changed)}.")


def load_pipeline(source: SpecSource, overrides: Mapping[str, Any] | None = None) -> Spec:
    """`load_spec` for a spec that is about to run, and so needs stages."""
    spec = load_spec(source, overrides)
    if not spec.stages:
        raise InputError("the spec has no stages; add a [stages.NAME] table, or extend a preset")
    return spec


def _entries(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every table and value, however deep, with its dotted key."""
    for key, value in table.items():
        yield prefix + key, value
        if isinstance(value, Mapping):
            yield from _entries(value, f"{prefix}{key}.")


def _leaves(layers: list[dict[str, Any]]) -> list[str]:
    entries = (entry for layer in layers for entry in _entries(layer))
    return list(dict.fromkeys(key for key, value in entries if not (isinstance(value, Mapping) and value)))


def _layers(source: Any, visiting: tuple[Path, ...]) -> list[dict[str, Any]]:
    """The tables that a spec extends, and last its own."""
    if isinstance(source, Mapping):
        table = nested(source)
    else:
        path = _locate(source).resolve()
        if path in visiting:
            raise InputError(f"{path} extends itself, by way of {' → '.join(p.name for p in visiting)}")
        try:
            table, visiting = read_toml(path), (*visiting, path)
        except InputError as error:
            if path.suffix.lower() == ".toml":
                raise
            raise InputError(
                f"{source} is neither a preset nor a TOML spec, and one of those comes before the images; "
                "`regcore list preset` names the presets"
            ) from error
    parent = table.pop("extends", None)
    if parent is None:
        return [table]
    if not isinstance(parent, str | Path):
        raise InputError(f"extends: expected a preset's name or a TOML file, not {parent!r}")
    return [*_layers(parent, visiting), table]


def _locate(name: str | Path) -> Path:
    is_preset = isinstance(name, str) and registry().offers("preset", name)
    path = as_path(name)
    if not is_preset and (path.is_file() or path.suffix.lower() == ".toml" or len(Path(name).parts) > 1):
        return path
    return Path(registry().find("preset", str(name)).target)


def components_of(value: Any) -> Iterator[Any]:
    """Every plugin component within a spec or a component, however deep."""
    if attrs.has(type(value)):
        if any(isinstance(value, protocol) for protocol in SLOT_KINDS):
            yield value
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, Mapping | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from components_of(item)
