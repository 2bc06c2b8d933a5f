"""From a result back to what its run was given, so that it can be registered again with or without its edits."""

from pathlib import Path

import attrs

from regcore.data.series import Series
from regcore.data.study import Study
from regcore.errors import InputError
from regcore.inputs.reading import Inputs
from regcore.results.edits import Edits
from regcore.results.folder import series_folder
from regcore.results.migration import has_outdated_stages
from regcore.results.result import Result
from regcore.results.storage import load_series, save_series
from regcore.specs.spec import Spec, load_pipeline

_GIVEN = "input/given/"


def given_files(study: Study) -> tuple[str, ...]:
    """How the names begin of the files that `keep_given` writes."""
    return tuple(series_folder(name, study.main) + _GIVEN for name in study)


def keep_given(study: Study, before: Edits, after: Edits, folder: Path) -> None:
    """Save the labels that the run was given, for each series whose labels are edited for the first time."""
    for name, series in study.items():
        if after.parts_of(name, study) and not before.parts_of(name, study) and after.was_given(name, study):
            save_series(attrs.evolve(series, segmentation=None), folder / series_folder(name, study.main) / _GIVEN)


def restored(result: Result, discard_edits: bool) -> tuple[Spec, Inputs, Edits]:
    """Without what a segmenter found, which it will find again."""
    if has_outdated_stages(result.summary):
        raise InputError(
            "an earlier regcore registered this result, so it must be run again from its scans: "
            "with --overwrite to keep your edits, and with --discard-edits too to drop them"
        )
    edits, stored = Edits.of(result), result.study.with_notes(*result.summary["registration_notes"])
    spec = load_pipeline(result.folder / "spec.toml", edits.replaced if discard_edits else None)

    def as_given(name: str, series: Series) -> Series:
        labels, own = series.labels, result.of(name).series_folder
        series = attrs.evolve(series, segmentation=None, notes=tuple(filter(stored.tells, series.notes)))
        if not (discard_edits and edits.parts_of(name, stored)):
            return (
                attrs.evolve(series, labels=None) if labels and labels.automatic and labels.segments is None else series
            )
        if not edits.was_given(name, stored):
            return attrs.evolve(series, labels=None)
        if not (own / _GIVEN).is_dir():
            raise InputError("the labels that the run was given were not kept; run it again with --discard-edits")
        given = load_series(own / _GIVEN, series.frames)
        of_frames = given.labels and given.labels.other_frames  # else the run found the frame that they fit
        return attrs.evolve(series, labels=given.labels, reference=(given if of_frames else series).reference)

    study = stored.with_each(as_given)
    inputs = Inputs(
        study=study,
        as_read=study,
        frame_unstated=(),
        series_unstated=False,
        reference_stated=False,
        overridden=(),
        paths={},
    )
    return spec, inputs, Edits(given=edits.given) if discard_edits else edits
