"""Giving the user's labels and segments to the series that they cover."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

import attrs
import numpy as np

from regcore.data.grid import Grid
from regcore.data.series import Labels, Series
from regcore.data.study import Study, require_series
from regcore.errors import InputError
from regcore.inputs.checks import check_spacing
from regcore.inputs.labels import labels_from, shares_voxels
from regcore.inputs.sources import Source, accepting, existing, listed, name_of, read_image
from regcore.specs.spec import Spec

_PARALLEL_COSINE = np.cos(np.radians(5))


def with_study_labels(study: Study, spec: Spec, labels: Source, segments: Source) -> Study:
    """`with_labels` for each series, with what `sources_by_series` gives it."""
    drawn, regions = (sources_by_series(study, spec, source) for source in (labels, segments))
    return study.with_each(lambda name, series: with_labels(series, spec, drawn.get(name), regions.get(name)))


def with_named_structures(study: Study, spec: Spec) -> Study:
    return study.with_each(lambda _, series: named(series, spec))


def named(series: Series, spec: Spec) -> Series:
    """The series with the structures in its labels named by the spec's labeller."""
    return series if series.labels is None or spec.labels is None else spec.labels.name_labels(series)


def sources_by_series(study: Study, spec: Spec, given: Source) -> dict[str, Source]:
    """Which source each series gets: the one given for its name, else the one that covers it."""
    by_name, by_position = dict[str, Source](), dict[str, Source]()
    for item in () if given is None else listed(given):
        has_names = isinstance(item, Mapping)
        taken = by_name if has_names else by_position
        for name, source in (item if has_names else dict.fromkeys(_covered(study, spec, item), item)).items():
            require_series(name, study)
            if name in taken:
                raise InputError(
                    f"{name_of(taken[name], 'one image')} and {name_of(source, 'another')} are both for the same "
                    f"series, {name}; give one, or in a study name each one's series, as in {name}=FILE"
                )
            taken[name] = source
    for first, second in combinations([name for name in by_position if name not in by_name], 2):
        one, other = study[first], study[second]
        if one.labels and other.labels and one.grid.matches(other.grid) and not _same_drawing(one, other):
            raise InputError(
                f"{first} and {second} lie in the same place and have different labels, so "
                f"{name_of(by_position[first], 'the image')} may be for either; say which, as in {first}=FILE"
            )
    return by_position | by_name


def all_by_position(given: Source) -> bool:
    """Whether there are sources, and none is given for a series by name."""
    return given is not None and not any(isinstance(item, Mapping) for item in listed(given))


def sharing_labels(study: Study) -> list[list[str]]:
    """Groups of series that lie in one place and have the same labels from the user, as one file gives them."""
    groups: list[list[str]] = []
    for name, series in study.items():
        if series.labels is not None and not series.labels.automatic:
            alike = (group for group in groups if _same_drawing(study[group[0]], series))
            if group := next(alike, None):
                group.append(name)
            else:
                groups.append([name])
    return [group for group in groups if group[1:]]


def _same_drawing(first: Series, second: Series) -> bool:
    one, other = first.labels, second.labels
    return bool(one and other and first.grid.matches(second.grid) and np.array_equal(one.values, other.values))


def _covered(study: Study, spec: Spec, source: Source) -> list[str]:
    """The series that a source labels. Failing any, the main one, whose refusal will say why.

    Slices that are parallel to the source's go first: a stack's labels would give a view across it coarse steps.
    """
    if len(study) == 1 or isinstance(source, np.ndarray | Labels):
        return [study.main]
    is_image = not isinstance(source, str | os.PathLike) or not any(accepting("label-reader", existing(source), {}))
    source = read_image(source, spec.readers) if is_image else source
    normal = (source if is_image else study.main_series).grid.normal
    parallel = [name for name in study if abs(study[name].grid.normal @ normal) > _PARALLEL_COSINE]
    for names in (parallel, [] if is_image else list(study)):
        covered = []
        for name in names:
            with suppress(InputError):
                covered += [name] if _read_labels(source, study[name], spec, "")[0].values.any() else []
        if covered:
            return covered
    return [study.main if study.main in parallel or not parallel else parallel[0]]


def with_labels(series: Series, spec: Spec, labels: Source = None, segments: Source = None) -> Series:
    """The series with labels and segments read onto its grid."""
    found = series.labels
    if labels is not None:
        found, drawn_on = _read_labels(labels, series, spec, "the labels")
        if not shares_voxels(drawn_on, series.grid):
            series = series.with_notes(
                "The labels were drawn on other voxels than these images', and are matched by position. "
                "Check in the report that they fit."
            )
    if found and found.segments is None and series.labels:  # new labels leave the segments as they were
        found = attrs.evolve(found, segments=series.labels.segments)
    if segments is not None:
        regions, _ = _read_labels(segments, series, spec, "the segments")
        values = regions.values if regions.segments is None else regions.segments
        found = attrs.evolve(found or Labels((values > 0).astype(np.int32)), segments=values)
    return attrs.evolve(series, labels=found)


def _read_labels(source: Source, series: Series, spec: Spec, otherwise: str) -> tuple[Labels, Grid]:
    """The labels on the series' grid, and the grid that they came on."""
    if isinstance(source, Labels):
        return source, series.grid
    if isinstance(source, np.ndarray):
        values = np.atleast_3d(source)
        if values.shape == (*series.grid.shape[:2], len(series)) and series.grid.shape[2] == 1:
            values = values[:, :, None]
        if values.shape[:3] != series.grid.shape:
            raise InputError(f"{otherwise} have shape {source.shape} and the reference frame {series.grid.shape}")
        source = Series.on_grid(np.moveaxis(values.reshape(*series.grid.shape, -1), -1, 0), series.grid)
    elif isinstance(source, str | os.PathLike):
        path = existing(source)
        for reader in accepting("label-reader", path, {}):
            return reader.read(path, series), series.grid
    drawn, name = read_image(source, spec.readers), name_of(source, otherwise)
    check_spacing(drawn, name)
    return labels_from(drawn, series, name), drawn.grid
