"""Knowing each subject by their images, so that nothing of one person's passes to another."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from regcore import Context, InputError
from regcore_cohort.fingerprints import first_slices
from regcore_cohort.manifest import Identity, Manifest, folded

_MOST_NAMED = 10
_log = logging.getLogger(__name__)


@attrs.define(kw_only=True)
class Candidate:
    """A subject as it is listed now."""

    id: str
    """What its row or its folder's name says, if anything."""
    files: str
    """As in `Identity`, and empty where there are none to read."""
    read: Callable[[], set[str]]
    """Gives `all_slices`, or an `InputError` with a reason that may be published."""
    owner: str = ""
    """The id of the known subject whose images it has."""
    twin: str = ""
    """That of an excluded subject whose images it has too."""
    failure: str = ""
    """Why its images could not be read, if they were needed."""


def listed(ids: Collection[str]) -> str:
    return ", ".join(list(ids)[:_MOST_NAMED]) + f" and {len(ids) - _MOST_NAMED:,} more" * (len(ids) > _MOST_NAMED)


def recognise(candidates: Sequence[Candidate], manifest: Manifest, excluded: Collection[str], context: Context) -> None:
    """Find each candidate's `owner` and `twin`. Images are read only where their files' contents do not tell."""
    free = {name: own for name, own in manifest.identities.items() if own.seen}
    left_out = {name: own for name, own in free.items() if name in excluded}
    by_files = _Index(free, lambda own: [[own.files]])
    unknown = _claim([(own, [own.id] * by_files.has(own.id, {own.files})) for own in candidates if own.files], free)
    unknown = _claim([(own, by_files.owners({own.files})) for own in unknown], free)
    if not (sought := free | left_out):
        return
    by_slices, found = _Index(sought, lambda own: own.slices), []
    for candidate in (unknown[index] for index in context.steps(len(unknown), "recognising")):
        try:
            owners = by_files.owners({candidate.files}) | by_slices.owners(candidate.read())
        except InputError as error:
            candidate.failure = str(error)
        else:
            candidate.twin = next((name for name in owners if name in left_out), "")
            found.append((candidate, owners))
    _claim(found, free)


class _Index:
    """Finds the identities that have one of some hashes in each of their lists."""

    def __init__(self, known: Mapping[str, Identity], lists_of: Callable[[Identity], list[list[str]]]) -> None:
        self._lists = {name: lists for name, own in known.items() if (lists := lists_of(own))}
        self._names: dict[str, dict[str, None]] = {}
        for name, lists in self._lists.items():
            for mark in lists[-1]:
                self._names.setdefault(mark, {})[name] = None

    def owners(self, marks: set[str]) -> dict[str, None]:
        likely = (name for mark in sorted(marks) for name in self._names.get(mark, ()))
        return {name: None for name in likely if self.has(name, marks)}

    def has(self, name: str, marks: set[str]) -> bool:
        return name in self._lists and not any(map(marks.isdisjoint, self._lists[name]))


def _claim(found: Sequence[tuple[Candidate, Collection[str]]], free: dict[str, Identity]) -> list[Candidate]:
    """Give out the free identities, first to those that go by their ids. Returns the candidates that get none."""
    for by_name in (True, False):
        for candidate, owners in found:
            for name in () if candidate.owner else [candidate.id] if by_name else owners:
                if name in owners and name in free:
                    candidate.owner = name
                    del free[name]
                    break
    return [candidate for candidate, _ in found if not candidate.owner]


def enrol(
    candidates: Sequence[Candidate], manifest: Manifest, same_person: Collection[str], unbound: Collection[str]
) -> list[Candidate]:
    """Tie each recognised candidate's id to its images, or stop where an id has other images than it had.

    The user vouches for the ids in `same_person`. Those in `unbound` have nothing that could pass to someone else.
    Returns the newcomers. An id that the user has changed takes over all that belonged to the former one.
    """
    ids, present = manifest.ids(), {candidate.id for candidate in candidates}
    if strangers := [name for name in same_person if name not in present]:
        raise InputError(f"--new-images: the cohort has no subject {strangers[0]!r}")
    changed, renamed, newcomers = [], {}, []
    for candidate in candidates:
        name, holder = candidate.id, ids.get(folded(candidate.id), "")
        if holder != name and holder in present:
            raise InputError(
                f"{name} is an earlier id of the subject {holder}, and no id is given twice; use a new one"
            )
        if holder and holder != candidate.owner and manifest.identities.get(holder, Identity()).seen:
            if not candidate.files or candidate.failure:
                candidate.files = ""  # it fails, and the id stays with the images that it had
            elif name in same_person or name in unbound:
                manifest.identities[holder].slices = []
            else:
                changed.append(name + f" (now those of {candidate.owner})" * bool(candidate.owner))
        elif candidate.owner and (candidate.owner == name or candidate.owner not in present):
            holder = candidate.owner
        else:
            newcomers.append(candidate)
        if holder not in ("", name):
            renamed[holder] = name
    if changed:
        raise InputError(
            f"these ids have other images than they had: {listed(changed)}. Nothing was changed, as their exclusions, "
            "columns and corrections may be someone else's. Put the images back; or give another person a new id, "
            "which for a folder of subjects means deleting their row of the key; or, if the new images are of the "
            "same person, pass --new-images ID"
        )
    for old, new in renamed.items():
        _rename(manifest, old, new)
    if renamed:
        pairs = [f"{old} is now {new}" for old, new in renamed.items()]
        _log.warning(
            "note: by their images, %s. Exclusions, columns and corrections go with them, "
            "and batch.json keeps the earlier ids",
            listed(pairs),
        )
    for candidate in candidates:
        identity = manifest.identities.setdefault(candidate.id, Identity())
        identity.files = candidate.files or identity.files
    return newcomers


def _rename(manifest: Manifest, old: str, new: str) -> None:
    """Exclusions and decisions stay under the former id, which `Manifest.ids` resolves."""
    identity = manifest.identities[new] = manifest.identities.pop(old, Identity())
    identity.former = [name for name in (*identity.former, old) if name != new]
    for cells in manifest.added.values():
        if old in cells:
            cells[new] = cells.pop(old)
    for member in manifest.members:
        member.id = new if member.id == old else member.id


def move_results(out: Path, manifest: Manifest) -> None:
    """Bring each result to its subject's id of today."""
    for name, identity in manifest.identities.items():
        for old in identity.former:
            if (out / old).is_dir() and not (out / name).exists():
                (out / old).rename(out / name)


def remember_results(out: Path, manifest: Manifest, ids: Iterable[str]) -> None:
    """Take the hashes that are still lacking from the results of these subjects, which must be up to date."""
    for name in ids:
        identity = manifest.identities.setdefault(name, Identity())
        identity.slices = identity.slices or first_slices(out / name)
