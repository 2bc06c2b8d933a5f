"""`decisions.json`: what each reader made of each subject's result, and of which state of that result.

The main reader has the name "", and their exclusions are those of `excluded.csv`. Any further reader has a name, and a
result of their own for each subject, so that neither sees the other's edits.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import attrs

from regcore import InputError, RegcoreError, staged_file
from regcore_cohort.exclusions import change_exclusions, decisions_lock, hint, read_exclusions, tidied
from regcore_cohort.manifest import DECISIONS, Manifest, folded, summary_or_none

Verdict = Literal["accepted", "corrected", "excluded"]
MAIN_READER = ""
NO_RESULT = "none"
"""The state of a subject that has no result, and so can only be excluded."""
_READER_NAME = re.compile(r"\w([\w .-]{0,38}\w)?")
_FORMAT_VERSION = 1


class DecisionConflict(RegcoreError):
    """The decision or the result has changed since the reader saw it."""


@attrs.frozen(kw_only=True)
class Decision:
    verdict: Verdict
    reason: str = ""
    state: str = ""
    """The `state_of` the result that was looked at. It is empty for an exclusion that no review made."""

    def holds(self, state: str) -> bool:
        """Whether it still applies to a result in this state. An exclusion always does."""
        return self.verdict == "excluded" or self.state == state


def state_of(summary: Mapping[str, Any] | None) -> str:
    """A hash of a result's images, outlines and measures, from its summary. A run that changes none keeps it."""
    if summary is None:
        return NO_RESULT
    images = {name: own for name, own in summary.get("checksums", {}).items() if re.search(r"input/.*\.nii\.gz", name)}
    return hashlib.sha256(json.dumps([images, summary["measures"]], sort_keys=True).encode()).hexdigest()[:16]


def result_folder(cohort: str | Path, subject: str, reader: str = MAIN_READER) -> Path:
    """Where a reader's result of a subject belongs. A further reader's lies within the main one, and goes with it."""
    main = Path(cohort).expanduser() / subject
    return main / "readers" / _checked(reader) if reader else main


def read_decisions(cohort: str | Path) -> dict[str, dict[str, Decision]]:
    """By reader and then by id. Whether each `holds` is the caller's to ask, so no result is read."""
    out = Path(cohort).expanduser()
    return decisions_in(out, Manifest.read(out).ids())


def decisions_in(out: Path, ids: Mapping[str, str]) -> dict[str, dict[str, Decision]]:
    """`read_decisions`, for a caller that has the manifest's `ids`."""
    found = _stored(out, ids)
    stored = found[MAIN_READER]
    main = {name: own for name, own in stored.items() if own.verdict != "excluded"}
    for name, reason in read_exclusions(out, ids).items():
        main[name] = Decision(verdict="excluded", reason=reason, state=stored[name].state if name in stored else "")
    return found | {MAIN_READER: main}


def decide(
    cohort: str | Path, subject: str, decision: Decision | None, *, previous: Decision | None, reader: str = MAIN_READER
) -> Decision | None:
    """Record a reader's decision, or with None take it back, and return it as stored. `collect` then uses it.

    Args:
        cohort: The batch's folder.
        subject: The id.
        decision: Its `state` is that of the result which the reader was shown.
        previous: The decision that the reader was shown, as `read_decisions` gave it.
        reader: A further reader's name, in any letter case.

    Raises:
        DecisionConflict: Someone has decided otherwise meanwhile, or the result is no longer in that state.
    """
    out, reader = Path(cohort).expanduser(), reader and _checked(reader)
    manifest = Manifest.read(out)
    ids = manifest.ids()
    if subject not in {member.id for member in manifest.members}:
        raise InputError(f"{out} has no subject {subject!r}{hint(subject, ids)}")
    if decision is not None:
        decision = attrs.evolve(decision, reason=tidied(decision.reason))
        if decision.verdict not in get_args(Verdict):
            raise InputError(f"a verdict is one of {', '.join(get_args(Verdict))}, not {decision.verdict!r}")
        if decision.verdict == "excluded" and not decision.reason:
            raise InputError("give the reason for the exclusion, which the tables record")
    with decisions_lock(out):
        if decisions_in(out, ids).get(reader, {}).get(subject) != previous:
            raise DecisionConflict(f"the decision on {subject} has changed since it was shown; look at it again")
        state = state_of(summary_or_none(result_folder(out, subject, reader)))
        if decision is not None and not decision.holds(state):
            raise DecisionConflict(f"the result of {subject} has changed since it was shown; look at it again")
        if decision is not None and decision.verdict != "excluded" and state == NO_RESULT:
            raise InputError(f"{subject} has no result to accept")
        stored = _stored(out, ids)
        stored.setdefault(reader, {}).pop(subject, None)
        stored[reader] |= {subject: decision} if decision else {}
        readers = {name: {key: attrs.asdict(one) for key, one in own.items()} for name, own in stored.items() if own}
        with staged_file(out / DECISIONS) as partial:
            partial.write_text(json.dumps({"format_version": _FORMAT_VERSION, "readers": readers}), encoding="utf-8")
        now, before = (own is not None and own.verdict == "excluded" for own in (decision, previous))
        if reader == MAIN_READER and (now or before):
            change_exclusions(out, ids, {subject: decision.reason if decision and now else None})
    return decision


def _stored(out: Path, ids: Mapping[str, str]) -> dict[str, dict[str, Decision]]:
    found: dict[str, dict[str, Decision]] = {MAIN_READER: {}}
    if not (out / DECISIONS).exists():
        return found
    try:
        stored = json.loads((out / DECISIONS).read_text(encoding="utf-8"))
        if stored["format_version"] > _FORMAT_VERSION:
            raise InputError(f"{out / DECISIONS} was made by a later regcore; upgrade regcore-imaging")
        for reader, own in stored["readers"].items():
            found[reader] = {ids.get(folded(name), name): Decision(**one) for name, one in own.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{out / DECISIONS} is damaged; restore it, or delete it to review anew") from error
    return found


def _checked(reader: str) -> str:
    if not _READER_NAME.fullmatch(reader):
        raise InputError(f"a reader's name has up to 40 letters, digits, spaces, dots and dashes, unlike {reader!r}")
    return folded(reader)
