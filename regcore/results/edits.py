"""What the user gave to `analyze`: labels, segments and settings. A run that replaces the result takes them over."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regcore.context import Context
from regcore.data.series import Labels, Series
from regcore.data.study import Study
from regcore.errors import InputError, SpecError
from regcore.inputs.labelling import sources_by_series, with_labels
from regcore.inputs.ordering import with_reference
from regcore.inputs.reading import Source, with_times
from regcore.inputs.segmenting import on_labelled_frame, segmented
from regcore.results.folder import changed_files, series_folder
from regcore.results.publishing import published
from regcore.results.result import Result
from regcore.specs.spec import ANALYSIS_KEYS, Spec, load_spec, overridden_keys
from regcore.specs.toml import anchored, merge, nest

_PARTS = ("labels", "segments")


@attrs.frozen(kw_only=True)
class Edits:
    """The `edits` of a summary. A setting that is absent or unset is false."""

    parts: list[str] = attrs.field(factory=list)
    """Which of the stored labels and segments are the user's later work; beside the main series', as `NAME/labels`."""
    settings: dict[str, Any] = attrs.field(factory=dict)
    """The user's values, by dotted key."""
    replaced: dict[str, Any] = attrs.field(factory=dict)
    """What the run had in their place, where known."""
    given: dict[str, str] = attrs.field(factory=dict)
    """A checksum of the labels and of the segments that the run was given, where known."""

    @classmethod
    def none(cls, study: Study) -> Edits:
        """For a run that is given this study, before its structures are named."""
        sums = {name: _checksums(series.labels) for name, series in study.items()}
        return cls(given={_key(name, study.main, part): sums[name][part] for name in study for part in _PARTS})

    @classmethod
    def of(cls, result: Result) -> Edits:
        stored = {
            _key(name, result.main, part): f"{series_folder(name, result.main)}input/{part}.nii.gz"
            for name in result.names
            for part in _PARTS
        }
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

    def parts_of(self, name: str, study: Study) -> list[str]:
        return [part for part in _PARTS if _key(name, study.main, part) in self.parts]

    def __str__(self) -> str:
        parts = [" of ".join(reversed(key.split("/"))) for key in self.parts]
        return ", ".join([*(f"the {part}" for part in parts), *self.settings])


def _key(name: str, main: str, part: str) -> str:
    return part if name == main else f"{name}/{part}"


@attrs.frozen(kw_only=True)
class Resumed:
    """A spec and a study with the edits of the result that they replace."""

    spec: Spec
    study: Study
    edits: Edits
    segments: Mapping[str, Labels] = attrs.field(factory=dict)
    """The user's segments by series, to go on the labels once a segmenter has had its turn."""
    superseded: tuple[str, ...] = ()
    """The old result's files of edits that this run's own arguments overrule."""
    notes: tuple[str, ...] = ()

    def labelled(self, context: Context, find_frame: bool) -> Study:
        """The study with its structures named or found, and each series on the frame that its labels belong to."""
        spec, study = self.spec, with_times(self.study, self.spec)
        for name, series in study.items():
            with study.naming(name):
                study = study.with_series({name: with_labels(series, spec)})
        study = segmented(study, spec, context)
        renamed = any(key.startswith("labels") for key in self.edits.settings)
        for name, series in context.each(study):
            if find_frame and not self.edits.parts_of(name, study):
                series = on_labelled_frame(series, spec, context)
            if renamed or name in self.segments:
                series = with_labels(series, spec, segments=self.segments.get(name))
            study = study.with_series({name: series})
        return study


def revise(result: Result, labels: Source, segments: Source, overrides: Mapping[str, Any] | None) -> Resumed:
    """A result's spec and study with what `analyze` is given, which joins its edits."""
    spec, edits = result.analysis_spec(overrides), Edits.of(result)
    with suppress(SpecError):  # the overrides mend a stored spec that no longer loads
        before = result.analysis_spec()
        if before.duration_ms and not spec.duration_ms:
            raise InputError("duration_ms has replaced the file's times; give another, or run again to get them back")
        edits = edits.with_settings(before, spec)
    study = result.study.with_notes(*result.summary["registration_notes"])
    drawn, regions = (sources_by_series(study, spec, source) for source in (labels, segments))
    edits = edits.with_parts([_key(name, study.main, "labels") for name in drawn])
    edits = edits.with_parts([_key(name, study.main, "segments") for name in regions])
    renamed = any(key.startswith("labels") for key in overridden_keys(overrides))
    for name, series in study.items():
        if series.labels and "labels" in edits.parts_of(name, study):
            series = attrs.evolve(series, labels=attrs.evolve(series.labels, automatic=False))
        if name in drawn:  # the notes on its former labels go
            series = attrs.evolve(series, notes=tuple(filter(study.tells, series.notes)))
        if name in drawn or name in regions or renamed:
            with study.naming(name):
                series = with_labels(series, spec, drawn.get(name), regions.get(name))
        study = study.with_series({name: series})
    return Resumed(spec=spec, study=with_times(study, spec), edits=edits)


def resume(
    earlier: Result | None, spec: Spec, study: Study, overridden: Collection[str], reference: int | None
) -> Resumed:
    """Take over the edits of `earlier`. They give way only to arguments that differ from those of its own run."""
    fresh = Edits.none(study)
    if earlier is None or not str(edits := Edits.of(earlier)):
        return Resumed(spec=spec, study=study, edits=fresh)
    stored, stated = earlier.study, reference is not None or isinstance(spec.reference, int)
    kept_parts, superseded, segments = list[str](), list[str](), {}
    for was, old in stored.items():
        if not (edited := edits.parts_of(was, stored)) and not (edits.settings and was == stored.main):
            continue
        # A series is known by its images, as its name may differ from run to run.
        name = next((name for name in sorted(study, key=was.__ne__) if _same_images(old, study[name])), None)
        if name is None:
            raise _misfit(earlier, edits, "they were made for other images than these")
        series, now = study[name], _checksums(study[name].labels)
        parts = [p for p in edited if now[p] in ("", edits.given.get(_key(was, stored.main, p), now[p]))]
        overruled = [p for p in edited if p not in parts and now[p] != _checksums(old.labels)[p]]
        superseded += [f"{series_folder(was, stored.main)}input/{part}" for part in overruled]
        kept_parts += [_key(name, study.main, part) for part in parts]
        if parts and old.labels:
            if stated and series.reference != old.reference:
                raise _misfit(earlier, edits, f"they belong to frame {old.reference}, not to {series.reference}")
            labels = series.labels
            if "labels" in parts:
                labels = attrs.evolve(old.labels, segments=labels.segments if labels else None, automatic=False)
            if "segments" in parts and old.labels.segments is not None:
                segments[name] = Labels(old.labels.segments)
            study = study.with_series({name: attrs.evolve(with_reference(series, old.reference), labels=labels)})
    relabelled = any(file.endswith("labels") for file in superseded)
    with_settings, notes = _with_settings(earlier, edits, spec, overridden, relabelled)
    kept = fresh.with_parts(kept_parts).with_settings(spec, with_settings)
    notes = (f"Kept from `analyze`: {kept}. --discard-edits drops them.", *notes) if str(kept) else notes
    return Resumed(
        spec=with_settings, study=study, edits=kept, segments=segments, superseded=tuple(superseded), notes=notes
    )


def _with_settings(
    earlier: Result, edits: Edits, spec: Spec, overridden: Collection[str], relabelled: bool
) -> tuple[Spec, tuple[str, ...]]:
    """The spec with the edits' settings, and a note of those that this run overrules."""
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
        if now != value and (stated or (key.startswith("labels.") and relabelled)):
            overruled.append(f"{key} = {value}")
        elif now != value:
            settings[key], table = value, merge(table, nest(key, value))
    try:
        edited = load_spec(spec, anchored(settings, earlier.folder))
    except SpecError as error:
        raise _misfit(earlier, edits, "; ".join(error.problems)) from error
    return edited, (f"This run overrules what `analyze` had set: {', '.join(overruled)}.",) if overruled else ()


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
