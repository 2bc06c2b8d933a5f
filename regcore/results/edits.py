"""What the user gave to `analyze`: labels, segments and settings. A run that replaces the result takes them over."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regcore.data.series import Labels, Series
from regcore.errors import InputError, SpecError
from regcore.results.folder import changed_files
from regcore.results.publishing import published
from regcore.results.result import ANALYSIS_KEYS, Result
from regcore.specs.spec import Spec, load_spec
from regcore.specs.toml import anchored, merge, nest

_PARTS = ("labels", "segments")


@attrs.frozen(kw_only=True)
class Edits:
    """The `edits` of a summary. A setting that is absent or unset is false."""

    parts: list[str] = attrs.field(factory=list)
    """Which of the stored labels and segments are the user's later work."""
    settings: dict[str, Any] = attrs.field(factory=dict)
    """The user's values, by dotted key."""
    replaced: dict[str, Any] = attrs.field(factory=dict)
    """What the run had in their place, where known."""
    given: dict[str, str] = attrs.field(factory=dict)
    """A checksum of the labels and of the segments that the run was given, where known."""

    @classmethod
    def none(cls, series: Series) -> Edits:
        """For a run that is given this series, before its structures are named."""
        return cls(given=_checksums(series.labels))

    @classmethod
    def of(cls, result: Result) -> Edits:
        stored = {part: f"input/{part}.nii.gz" for part in _PARTS}
        try:
            edits = cls(**result.summary.get("edits", {}))
        except TypeError as error:
            raise InputError(f"{result.folder / 'summary.json'} is damaged: its edits cannot be read") from error
        if "edits" not in result.summary and "analysis_versions" in result.summary:
            # Release 0.1 tells only that it was analysed again, so all that may be the user's counts as theirs.
            parts = [part for part, name in stored.items() if name in result.summary["files"]]
            edits = cls(parts=parts, settings=_unusual_settings(result.analysis_spec()))
        saved_over = changed_files(result.folder, result.summary, stored.values())
        return edits.with_parts([part for part, name in stored.items() if name in saved_over])

    def with_parts(self, parts: Collection[str]) -> Edits:
        return attrs.evolve(self, parts=sorted({*self.parts, *parts}))

    def with_settings(self, before: Spec, after: Spec) -> Edits:
        settings, replaced = dict(self.settings), dict(self.replaced)
        for key, old, new in _differences(_table(before), _table(after)):
            if key not in settings:
                replaced[key] = old
            settings = {other: value for other, value in settings.items() if not f"{other}.".startswith(f"{key}.")}
            if key not in replaced or new != replaced[key]:
                settings[key] = new
        return attrs.evolve(self, settings=settings, replaced={k: v for k, v in replaced.items() if k in settings})

    def __str__(self) -> str:
        return ", ".join([*(f"the {part}" for part in self.parts), *self.settings])


@attrs.frozen(kw_only=True)
class Resumed:
    """A run's spec and series with the edits of the result that it replaces."""

    spec: Spec
    series: Series
    edits: Edits
    segments: Labels | None = None
    """The user's segments, to go on the labels once a segmenter has had its turn."""
    superseded: tuple[str, ...] = ()
    """The old result's files of edits that this run's own arguments overrule."""
    notes: tuple[str, ...] = ()


def resume(earlier: Result, spec: Spec, series: Series, overridden: Collection[str], reference_stated: bool) -> Resumed:
    """Take over the edits of `earlier`. They give way only to arguments that differ from those of its own run."""
    edits, fresh = Edits.of(earlier), Edits.none(series)
    if not edits.parts and not edits.settings:
        return Resumed(spec=spec, series=series, edits=fresh)
    old = earlier.series
    if not _same_images(old, series):
        raise _misfit(earlier, edits, "they were made for other images than these")
    parts = [part for part in edits.parts if fresh.given[part] in ("", edits.given.get(part, fresh.given[part]))]
    superseded = [p for p in edits.parts if p not in parts and fresh.given[p] != _checksums(old.labels)[p]]
    if parts and old.labels:
        if reference_stated and series.reference != old.reference:
            raise _misfit(earlier, edits, f"they belong to frame {old.reference}, not to {series.reference}")
        series = attrs.evolve(series, reference=old.reference)
        if "labels" in parts:
            segments = series.labels.segments if series.labels else None
            series = attrs.evolve(series, labels=attrs.evolve(old.labels, segments=segments, automatic=False))
    table, settings, overruled = _table(spec), {}, []
    for key, value in edits.settings.items():
        *tables, name = key.split(".")
        parent: Any = table
        for part in tables:
            parent = parent.get(part) if isinstance(parent, Mapping) else None
        if not isinstance(parent, Mapping):
            raise _misfit(earlier, edits, f"this spec has no {'.'.join(tables)}")
        now = parent.get(name, False)
        stated = any(f"{key}.".startswith(f"{other}.") for other in overridden) and now != edits.replaced.get(key)
        if now != value and (stated or (key.startswith("labels.") and "labels" in superseded)):
            overruled.append(f"{key} = {value}")
        elif now != value:
            settings[key], table = value, merge(table, nest(key, value))
    try:
        edited = load_spec(spec, anchored(settings, earlier.folder))
    except SpecError as error:
        raise _misfit(earlier, edits, "; ".join(error.problems)) from error
    kept = fresh.with_parts(parts).with_settings(spec, edited)
    notes = [f"Kept from `analyze`: {kept}. --discard-edits drops them."] if str(kept) else []
    notes += [f"This run overrules what `analyze` had set: {', '.join(overruled)}."] if overruled else []
    regions = old.labels.segments if old.labels and "segments" in parts else None
    return Resumed(
        spec=edited,
        series=series,
        edits=kept,
        segments=None if regions is None else Labels(regions),
        superseded=tuple(f"input/{part}" for part in superseded),
        notes=tuple(notes),
    )


def _misfit(earlier: Result, edits: Edits, cause: str) -> InputError:
    return InputError(
        f"{earlier.folder} holds your edits ({edits}), which do not fit this run: {cause}. "
        "Choose another --out, or pass --discard-edits to drop them."
    )


def _same_images(old: Series, new: Series) -> bool:
    placed = len(old) == len(new) and all(a.matches(b) for a, b in zip(old.grids, new.grids, strict=True))
    return placed and all(np.allclose(a, b, rtol=1e-4) for a, b in zip(old.frames, new.frames, strict=True))


def _checksums(labels: Labels | None) -> dict[str, str]:
    """Sorted, so that they are the same whichever labelled frame is the reference."""
    drawn = [labels.values, *labels.other_frames.values()] if labels else []
    regions = [labels.segments] if labels and labels.segments is not None else []
    return {
        part: "".join(sorted(f"{zlib.crc32(values.astype(np.int32).tobytes()):08x}" for values in arrays))
        for part, arrays in zip(_PARTS, (drawn, regions), strict=True)
    }


def _table(spec: Spec) -> dict[str, Any]:
    return dict(published(Spec(**{key: getattr(spec, key) for key in ANALYSIS_KEYS})))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key in {**old, **new}:
        before, after = old.get(key, False), new.get(key, False)
        if isinstance(before, Mapping) and isinstance(after, Mapping) and before.get("use") == after.get("use"):
            yield from _differences(before, after, f"{prefix}{key}.")
        elif before != after:
            yield prefix + key, before, after


def _unusual_settings(spec: Spec) -> dict[str, Any]:
    """The labeller's and the analyses' options that are not at their defaults."""
    parts = {f"analyses.{name}.": analysis for name, analysis in spec.analyses.items()}
    settings: dict[str, Any] = {}
    for prefix, part in [*parts.items(), *([("labels.", spec.labels)] if spec.labels else [])]:
        usual = {}
        with suppress(TypeError):  # it has options with no default
            usual = published(type(part)())
        settings |= {key: value for key, _, value in _differences(usual, published(part), prefix)}
    return settings
