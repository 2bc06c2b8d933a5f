"""A cohort as one reader's queue, in the order of its table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regcore import InputError, Section
from regcore_cohort import Decision, collect, read_decisions, result_folder, state_of
from regcore_cohort.manifest import Manifest, folded, summary_or_none
from regcore_review.tables import Tables
from regcore_standard.viewer.items import Listing
from regcore_standard.viewer.page import render_page

LEFT, CHANGED, NO_RESULT = "left", "changed since the decision", "no result"


class Queue:
    def __init__(self, folder: Path, reader: str) -> None:
        if not Manifest.read(folder).identities:  # an earlier release's
            collect(folder)
        self._folder, self._reader, self.tables = folder, folded(reader), Tables(folder)
        self.ids = {member.id: place for place, member in enumerate(Manifest.read(folder).members)}
        if not self.ids:
            raise InputError(f"{folder} has no subjects")
        self._known: dict[Path, tuple[object, tuple[str, str | None]]] = {}

    def decision(self, subject: str) -> Decision | None:
        return self._decisions().get(subject)

    def lack(self, subject: str, summary: Mapping[str, Any] | None) -> str:
        """Why a subject with this summary has no result that counts in the cohort, if so."""
        member = next((own for own in Manifest.read(self._folder).members if own.id == subject), None)
        if member is None or member.failure:
            return f"It failed: {member.failure}" if member else "It has left the cohort."
        return "" if summary and member.tag in (None, summary["tag"]) else "It has not been run yet."

    def first(self) -> str:
        return next(iter(self._left(self._statuses()) or self.ids))

    def seen_from(self, subject: str) -> dict[str, Any]:
        statuses, ids, place = self._statuses(), list(self.ids), self.ids[subject]
        left, decision = self._left(statuses), self.decision(subject)
        return {
            "place": place + 1,
            "total": len(ids),
            "left": len(left),
            "previous": ids[place - 1],
            "next": ids[(place + 1) % len(ids)],
            "nextLeft": min(left, key=lambda name: (self.ids[name] - place - 1) % len(ids), default=None),
            "status": statuses[subject],
            "decided": decision is not None,
            "reason": decision.reason if decision else "",
        }

    def listing(self, page: str) -> str:
        """A page of every subject's status, with links to each one's `page`."""
        statuses, decisions = self._statuses(), self._decisions()
        reasons = [decisions[name].reason if name in decisions else "" for name in statuses]
        columns = {"id": [*statuses], "review": [*statuses.values()], "reason": reasons}
        table = Listing(columns, links=[f"{name}/{page}" for name in statuses])
        left = f"{len(self._left(statuses)):,} of {len(statuses):,} subjects are left"
        return render_page("regcore review", [Section("The queue", [table])], left)

    def file(self, name: str) -> Path | None:
        """A table, page or thumbnail of the cohort. They would show a further reader the first one's work."""
        subject, _, own = name.partition("/")
        thumbnail = subject in self.ids and own in ("thumbnail.jpg", "thumbnail.png")
        if self._reader or not (thumbnail or name in Manifest.read(self._folder).files):
            return None
        if not thumbnail and (problem := self.tables.bring_up_to_date()):
            raise InputError(problem)
        path = (self._folder / name).resolve()
        return path if path.is_relative_to(self._folder) and path.is_file() else None

    def _decisions(self) -> dict[str, Decision]:
        return read_decisions(self._folder).get(self._reader, {})

    def _left(self, statuses: Mapping[str, str]) -> list[str]:
        return [name for name, status in statuses.items() if status in (LEFT, CHANGED)]

    def _statuses(self) -> dict[str, str]:
        decisions, statuses = self._decisions(), dict.fromkeys(self.ids, NO_RESULT)
        for member in (own for own in Manifest.read(self._folder).members if own.id in statuses):
            main, decision = self._folder / member.id, decisions.get(member.id)
            if decision and decision.verdict == "excluded":
                statuses[member.id] = decision.verdict
            elif member.failure or not (main / "summary.json").exists():
                continue
            elif decision:
                state, tag = self._state(result_folder(self._folder, member.id, self._reader))
                holds = decision.holds(state) and tag == self._state(main)[1]
                statuses[member.id] = decision.verdict if holds else CHANGED
            else:
                statuses[member.id] = LEFT
        return statuses

    def _state(self, folder: Path) -> tuple[str, str | None]:
        """A result's state and tag. Its summary is read again only when that has been replaced."""
        file = folder / "summary.json"
        stamp = file.exists() and ((stat := file.stat()).st_mtime_ns, stat.st_size, stat.st_ino)
        if self._known.get(folder, (None,))[0] != stamp:
            summary = summary_or_none(folder)
            self._known[folder] = stamp, (state_of(summary), summary["tag"] if summary else None)
        return self._known[folder][1]
