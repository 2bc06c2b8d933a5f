"""`collect` and `exclude`: making a cohort's tables again from its result folders. Nothing is registered here."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from regcore import InputError
from regcore_cohort.choices import Choices, as_list
from regcore_cohort.exclusions import add_exclusions, check_exclusions, hint, read_exclusions
from regcore_cohort.job import SubjectStatus
from regcore_cohort.manifest import Manifest, folded, only_writer
from regcore_cohort.membership import enrol_results, take_key
from regcore_cohort.migration import upgraded_manifest
from regcore_cohort.outputs import write_all
from regcore_cohort.publishing import check_free


def collect(
    folder: str | Path,
    *,
    new_images: Sequence[str] = (),
    columns: str | Path | None = None,
    keep_columns: Sequence[str] | None = None,
    group: str | None = None,
    control: str | None = None,
    agreement: Mapping[str, str] | None = None,
    measures: Sequence[str] | None = None,
    formats: Sequence[str] | None = None,
) -> dict[str, SubjectStatus]:
    """Make the tables, figures and pages of a batch's folder, or of any folder of results, and return the statuses.

    Each option from `columns` on is remembered until it is given again; an empty one is forgotten.

    Args:
        folder: A batch's `out`, or a folder of results.
        new_images: In a folder of results, the ids whose results may be of other images than they were.
        columns: A table with `id` and further columns of your own.
        keep_columns: Those that identify nobody, although they look as if they did.
        group: The column whose groups are compared with the group `control`.
        agreement: The measure that each column of readings is compared with.
        measures: Those that the page and the figures show, with wildcards; by default the headline.
        formats: Those of the figures' files.
    """
    out = _existing(folder)
    with only_writer(out):
        manifest, twins = _manifest_of(out, as_list(new_images))
        check_exclusions(out, manifest.ids())
        Choices(columns, keep_columns, group, control, agreement, measures, formats).apply(manifest)
        add_exclusions(out, manifest.ids(), twins)
        return write_all(out, manifest)


def exclude(folder: str | Path, *ids: str, reason: str | None) -> dict[str, SubjectStatus]:
    """Leave subjects out of a batch's tables and figures, or with `reason=None` take them back, and `collect`."""
    out = _existing(folder)
    if recorded := bool((stored := Manifest.read(out)).identities) and not stored.by_hand:
        _change(out, stored, ids, reason)  # at once, as a running batch would keep it waiting
    with only_writer(out):
        manifest, twins = _manifest_of(out, ())
        Choices().apply(manifest)
        add_exclusions(out, manifest.ids(), twins)
        if not recorded:
            _change(out, manifest, ids, reason)
        check_exclusions(out, manifest.ids())
        return write_all(out, manifest)


def _change(out: Path, manifest: Manifest, names: Sequence[str], reason: str | None) -> None:
    known = manifest.ids()
    if reason is None:
        excluded = read_exclusions(out, known)
        known = {old: name for old, name in known.items() if name in excluded} | {folded(own): own for own in excluded}
    for name in map(str, names):
        if folded(name) not in known:
            raise InputError(f"{out} has no {'excluded ' * (reason is None)}subject {name!r}{hint(name, known)}")
    add_exclusions(out, manifest.ids(), {known[folded(str(name))]: reason for name in names})


def _existing(folder: str | Path) -> Path:
    if not (out := Path(folder).expanduser()).is_dir():
        raise InputError(f"{out} is not a folder")
    return out


def _manifest_of(out: Path, same_person: Sequence[str]) -> tuple[Manifest, Mapping[str, str]]:
    """And the reasons to exclude any new results that have an excluded subject's images."""
    manifest, twins = upgraded_manifest(out), dict[str, str]()
    check_free(out, manifest)
    if manifest.by_hand or not manifest.members:
        twins |= enrol_results(out, manifest, same_person)
    elif same_person:
        raise InputError("--new-images is for `batch` here, as a batch listed these subjects")
    if not manifest.members:
        raise InputError(f"{out} holds no results; give the folder that was a batch's --out")
    take_key(out, manifest)
    return manifest, twins
