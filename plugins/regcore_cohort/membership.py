"""Who is in a cohort today: the subjects of a batch, or the results in a folder."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from regcore import Context, InputError, Result
from regcore_cohort.cohort import Subject
from regcore_cohort.columns import take_own
from regcore_cohort.exclusions import read_exclusions
from regcore_cohort.fingerprints import all_slices
from regcore_cohort.folders import SubjectFolders
from regcore_cohort.identities import Candidate, enrol, listed, recognise, remember_results
from regcore_cohort.key import Key
from regcore_cohort.manifest import Manifest, Member, folded, summary_or_none
from regcore_cohort.plan import Plan
from regcore_standard.formats.digest import digest_files

_log = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class Enrolment:
    subjects: Sequence[Subject]
    exclusions: Mapping[str, str]
    """The reasons to exclude newcomers who have the images of an excluded subject."""


def read_key(out: Path, manifest: Manifest) -> Key:
    key = Key.read(out, manifest.ids())
    if manifest.members and not key.path.exists():
        raise InputError(
            f"{key.path} is missing, which has the folders, options and columns of the subjects in {out}. "
            "Put it back, pass --folder-ids if the batch began with that, or choose another --out"
        )
    return key


def enrol_subjects(
    subjects: Sequence[Subject],
    keyed: tuple[Key, SubjectFolders] | None,
    plan: Plan,
    manifest: Manifest,
    same_person: Collection[str],
    context: Context,
) -> Enrolment:
    """Make these subjects the manifest's members, each under the id that its images have. Nothing is written."""
    out, earlier = plan.out, manifest.members
    unhashed = [own for own in earlier if own.id in manifest.identities and not manifest.identities[own.id].slices]
    ended = [own.id for own in unhashed if own.tag and own.tag == (summary_or_none(out / own.id) or {}).get("tag")]
    remember_results(out, manifest, ended)  # just before the last batch was killed
    excluded = read_exclusions(out, manifest.ids())
    candidates = [plan.candidate(subjects[index]) for index in context.steps(len(subjects), "checking")]
    recognise(candidates, manifest, excluded, context)
    attached = _attached(manifest, excluded)
    if keyed:
        key, folders = keyed
        key.give_ids(candidates, {*manifest.identities, *excluded})
        attached |= {name for name, (_, others) in key.cells.items() if any(others.values())}
        subjects = [
            own if own.id == found.id else folders.subject(own.folder, found.id, key.cells.get(found.id, ({}, {})))
            for own, found in zip(subjects, candidates, strict=True)
        ]
    mended = {own.id for own in unhashed if own.failure and not manifest.identities[own.id].slices} - attached
    newcomers = enrol(candidates, manifest, same_person, mended)
    subjects = [
        attrs.evolve(own, failure=own.failure or found.failure) for own, found in zip(subjects, candidates, strict=True)
    ]
    if keyed:
        subjects.sort(key=lambda subject: (len(subject.id), subject.id))
    _list_members(manifest, [subject.id for subject in subjects])
    take_own(manifest, {subject.id: subject.others for subject in subjects})
    manifest.by_hand, manifest.keyed, manifest.facts = False, bool(keyed), {}
    for subject in subjects:
        for name, cell in subject.facts.items():
            manifest.facts.setdefault(name, {})[subject.id] = cell
    return Enrolment(subjects=subjects, exclusions=_of_twins(newcomers, excluded))


def enrol_results(out: Path, manifest: Manifest, same_person: Collection[str]) -> Mapping[str, str]:
    """Make the results in a folder the members, and return `Enrolment.exclusions`."""
    candidates = [_candidate(path) for path in sorted(out.glob("[!.]*")) if summary_or_none(path)]
    excluded = read_exclusions(out, manifest.ids())
    recognise(candidates, manifest, excluded, Context())
    newcomers = enrol(candidates, manifest, same_person, manifest.identities.keys() - _attached(manifest, excluded))
    _list_members(manifest, [candidate.id for candidate in candidates])
    manifest.by_hand = True
    return _of_twins(newcomers, excluded)


def take_key(out: Path, manifest: Manifest) -> None:
    """Take in the columns of the key as it is now, if it is at hand."""
    if manifest.keyed:
        ids = manifest.ids()
        cells = Key.read(out, ids).cells
        take_own(manifest, {ids.get(folded(name), name): others for name, (_, others) in cells.items()})


def _candidate(folder: Path) -> Candidate:
    stored = Result(folder).summary.get("checksums", {})
    frames = [f"{name}:{own}" for name, own in stored.items() if "input/frame" in name] or digest_files(
        folder / "input"
    )
    files = hashlib.sha256(repr(frames).encode()).hexdigest()
    return Candidate(id=folder.name, files=files, read=lambda: all_slices(Result(folder).study))


def _attached(manifest: Manifest, excluded: Collection[str]) -> set[str]:
    return {*excluded, *(name for cells in manifest.added.values() for name in cells)}


def _list_members(manifest: Manifest, ids: Sequence[str]) -> None:
    earlier = {member.id: member.columns for member in manifest.members}
    manifest.members = [Member(id=name, columns=earlier.pop(name, {})) for name in ids]
    if earlier:
        _log.warning("note: no longer in the cohort: %s. Nobody else gets these ids", listed(earlier))


def _of_twins(newcomers: Sequence[Candidate], excluded: Mapping[str, str]) -> dict[str, str]:
    twins = {own.id: own.twin for own in newcomers if own.twin and own.id not in excluded}
    if twins:
        _log.warning("note: these have the images of an excluded subject, and are excluded too: %s", listed(twins))
    return {name: f"the same images as {twin}: {excluded[twin]}" for name, twin in twins.items()}
