"""What the user gave to `analyze`: labels, segments and settings. A run that replaces the result takes them over."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regcore.context import Context
from regcore.data.series import Labels, Series
from regcore.data.study import Study
from regcore.errors import InputError, SpecError
from regcore.inputs.labelling import named, sources_by_series, with_labels
from regcore.inputs.ordering import with_reference
from regcore.inputs.reading import Inputs, with_times
from regcore.inputs.segmenting import segmented
from regcore.inputs.sources import Source
from regcore.protocols import FindsEdits
from regcore.results.folder import Replacement, changed_files, series_folder
from regcore.results.migration import has_unrecorded_edits, unusual_settings
from regcore.results.publishing import published
from regcore.results.report import headline_of
from regcore.results.result import Result
from regcore.specs.spec import ANALYSIS_KEYS, Spec, load_spec, overridden_keys
from regcore.specs.toml import anchored, differences, merge, nest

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
        if has_unrecorded_edits(result.summary):
            parts = [part for part, name in stored.items() if name in result.summary["files"]]
            edits = cls(parts=parts, settings=unusual_settings(result.analysis_spec()))
        saved_over = changed_files(result.folder, result.summary, stored.values())
        return edits.with_parts([part for part, name in stored.items() if name in saved_over])

    def with_parts(self, parts: Collection[str]) -> Edits:
        return attrs.evolve(self, parts=sorted({*self.parts, *parts}))

    def with_settings(self, before: Spec, after: Spec) -> Edits:
        settings, replaced = dict(self.settings), dict(self.replaced)
        for key, old, new in differences(_table(before), _table(after)):
            if key not in settings:
                replaced[key] = old
            settings = {other: value for other, value in settings.items() if not f"{other}.".startswith(f"{key}.")}
            if key not in replaced or new != replaced[key]:
                settings[key] = new
        return attrs.evolve(self, settings=settings, replaced={k: v for k, v in replaced.items() if k in settings})

    def parts_of(self, name: str, study: Study) -> list[str]:
        return [part for part in _PARTS if _key(name, study.main, part) in self.parts]

    def was_given(self, name: str, study: Study) -> bool:
        """Whether the run had labels or segments for this series."""
        return any(self.given.get(_key(name, study.main, part)) for part in _PARTS)

    def __str__(self) -> str:
        parts = [" of ".join(reversed(key.split("/"))) for key in self.parts]
        return ", ".join([*(f"the {part}" for part in parts), *self.settings])


def _key(name: str, main: str, part: str) -> str:
    return part if name == main else f"{name}/{part}"


def revise(
    result: Result, labels: Source, segments: Source, overrides: Mapping[str, Any] | None
) -> tuple[Spec, Study, Edits]:
    """A result's spec and study with what `analyze` is given, which joins its edits."""
    spec, edits = result.analysis_spec(overrides), Edits.of(result)
    before = spec
    with suppress(SpecError):  # the overrides mend a stored spec that no longer loads
        before = result.analysis_spec()
        if before.duration_ms and not spec.duration_ms:
            raise InputError("duration_ms has replaced the file's times; give another, or run again to get them back")
        edits = edits.with_settings(before, spec)
    study = result.study.with_notes(*result.summary["registration_notes"])
    drawn, regions = (sources_by_series(study, spec, source) for source in (labels, segments))
    edits = edits.with_parts([_key(name, study.main, "labels") for name in drawn])
    edits = edits.with_parts([_key(name, study.main, "segments") for name in regions])

    def revised(name: str, series: Series) -> Series:
        if series.labels and "labels" in edits.parts_of(name, study):
            series = attrs.evolve(series, labels=attrs.evolve(series.labels, automatic=False))
        if name in drawn:  # the notes on its former labels go
            series = attrs.evolve(series, notes=tuple(filter(study.tells, series.notes)))
        if name in drawn or name in regions or _renames(overridden_keys(overrides)):
            series = named(with_labels(series, spec, drawn.get(name), regions.get(name)), spec)
        for analysis in before.analyses.values() if name in drawn and name == study.main else ():
            series = analysis.edits_in(study[name], series) if isinstance(analysis, FindsEdits) else series
        return series

    return spec, with_times(study.with_each(revised), spec), edits


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The title, former value and new value of each main measure and check that differs between two summaries."""
    names = list(dict.fromkeys([*before["headline"], *after["headline"]]))
    old, new = (
        headline_of({**own, "headline": names, "measures": dict.fromkeys(names) | own["measures"]})
        | {f"check {check['name']}": "flagged" for check in own["checks"] if not check["passed"]}
        for own in (before, after)
    )
    rows = [(title, old.get(title, "passed"), new.get(title, "passed")) for title in old | new]
    return [row for row in rows if row[1] != row[2]]


def resume(folder: Replacement, spec: Spec, given: Inputs, context: Context) -> tuple[Spec, Inputs, Edits]:
    """A run's spec and inputs as if it had been given the edits of the result that it replaces.

    They give way only to arguments that differ from those of that result's own run.
    """
    earlier, kept = Result(folder.old), Edits.none(given.study)
    if not str(edits := Edits.of(earlier)):
        return spec, given, kept
    study, stored, segments = given.study, earlier.study, dict[str, Labels]()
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
        folder.superseded += tuple(f"{series_folder(was, stored.main)}input/{part}" for part in overruled)
        kept = kept.with_parts([_key(name, study.main, part) for part in parts])
        if parts and old.labels:
            if given.reference_stated and series.reference != old.reference:
                raise _misfit(earlier, edits, f"they belong to frame {old.reference}, not to {series.reference}")
            labels = series.labels
            if "labels" in parts:
                labels = attrs.evolve(old.labels, segments=labels.segments if labels else None, automatic=False)
            if "segments" in parts and old.labels.segments is not None:
                segments[name] = Labels(old.labels.segments)
            study = study.with_series({name: attrs.evolve(with_reference(series, old.reference), labels=labels)})
    relabelled = any(file.endswith("labels") for file in folder.superseded)
    edited_spec, notes = _with_settings(earlier, edits, spec, given.overridden, relabelled)
    kept = kept.with_settings(spec, edited_spec)
    if str(kept):
        folder.notes.append(f"Kept from `analyze`: {kept}. --discard-edits drops them.")
    folder.notes += notes
    return edited_spec, _edited_inputs(given, study, segments, edited_spec, kept, context), kept


def _edited_inputs(
    given: Inputs, study: Study, segments: Mapping[str, Labels], spec: Spec, edits: Edits, context: Context
) -> Inputs:
    # Segments and names that were given to automatic labels need those labels again.
    wanting = [name for name in study if not study[name].labels and (name in segments or _renames(edits.settings))]
    study = segmented(with_times(study, spec), spec, context, wanting)
    return attrs.evolve(
        given,
        study=study.with_each(lambda name, series: with_labels(series, spec, segments=segments.get(name))),
        frame_unstated=[name for name in given.frame_unstated if not edits.parts_of(name, study)],
        series_unstated=given.series_unstated and not edits.parts,
    )


def _renames(keys: Iterable[str]) -> bool:
    return any(key.startswith("labels") for key in keys)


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
