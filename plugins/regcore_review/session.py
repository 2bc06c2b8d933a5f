"""One reader's work on a result or a cohort: what each page shows, and what each request does."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from regcore import InputError, Result, Section
from regcore_cohort import Decision, DecisionConflict, decide, result_folder, state_of
from regcore_cohort.manifest import MARKER, summary_or_none
from regcore_review.editor import Editor, is_edited, is_reanalysed, revision_of, shown
from regcore_review.queue import Queue
from regcore_review.requests import Request
from regcore_standard.viewer import Document
from regcore_standard.viewer.page import document

REPORT, LISTING = "report.html", ".queue"  # no subject's id starts with a dot


class Session:
    """A lone result is the subject whose id is empty."""

    def __init__(self, folder: Path, reader: str = "", threads: int | None = None) -> None:
        self.folder, self.reader, self.editor = folder.expanduser().resolve(), reader, Editor(threads)
        result_folder(self.folder, "", reader)  # it refuses a bad name
        self.queue = Queue(self.folder, reader) if (self.folder / MARKER).exists() else None
        if not self.queue and not revision_of(self.folder) and any(self.folder.glob("*/summary.json")):
            raise InputError(f"{folder} is a folder of results; `regcore collect` makes it a cohort to review")
        if not self.queue:
            Result(folder)

    def close(self) -> None:
        if self.queue:
            self.queue.tables.bring_up_to_date()

    def first_page(self) -> str:
        return f"{quote(self.queue.first())}/{REPORT}" if self.queue else REPORT

    def subject_at(self, path: str) -> str | None:
        subject, _, name = path.rpartition("/")
        return subject if name == REPORT and (subject in self.queue.ids if self.queue else not subject) else None

    def document(self, subject: str) -> Document:
        """The report, with all that the page's editor needs under `review`."""
        revision, folder = self._revision(subject), self._folder(subject)  # first, so that it is never the newer
        title, main, own = subject or self.folder.name, summary_or_none(self.folder / subject), summary_or_none(folder)
        lack = self.queue.lack(subject, main) if self.queue else ""
        unstarted = not lack and main is not None and (own is None or own["tag"] != main["tag"])
        result = None if lack or unstarted else Result(folder)
        step = result and self.editor.last_step(folder)
        review: dict[str, Any] = {
            "subject": title,
            "reader": self.reader,
            "revision": revision,
            "unstarted": unstarted,
            "hasResult": bool(result),
            "edited": bool(result and is_edited(result)),
            "reanalysed": bool(result and is_reanalysed(result)),
            "before": step.first_measures if step else None,
            "queue": self.queue and self.queue.seen_from(subject),
        }
        waiting = Section("No result", [lack]) if lack else Section("One moment", ["Your own copy is being made."])
        return cast(Document, {**(shown(result) if result else document(title, [waiting])), "review": review})

    def act(self, subject: str, request: Request) -> None:
        """Do what a page asks, unless it is out of date."""
        folder, previous = self._folder(subject), self.queue.decision(subject) if self.queue else None
        if request.revision != self._revision(subject):
            raise DecisionConflict("another tab or program has changed this subject, so nothing was done; look again")
        with self.queue.tables.changing() if self.queue else nullcontext():
            self._do(subject, folder, request, previous)

    def _do(self, subject: str, folder: Path, request: Request, previous: Decision | None) -> None:
        match request.action:
            case "start":
                if self.reader:
                    self.editor.automatic_copy(Result(self.folder / subject), folder)
            case "edit":
                result = Result(folder)
                self.editor.edit(result, request.edit(shown(result), result))
            case "undo":
                self.editor.undo(folder)
            case "track" | "reset":
                self.editor.run_again(Result(folder), discard_edits=request.action == "reset")
            case _ if not self.queue:
                raise InputError("only a cohort records decisions")
            case _:
                decide(self.folder, subject, self._decision(folder, request), previous=previous, reader=self.reader)

    def _decision(self, folder: Path, request: Request) -> Decision | None:
        if request.action == "exclude":
            return Decision(verdict="excluded", reason=request.reason, state=state_of(summary_or_none(folder)))
        if request.action == "undecide":
            return None
        self.editor.store_as_shown(Result(folder))
        result = Result(folder)
        return Decision(verdict="corrected" if is_edited(result) else "accepted", state=state_of(result.summary))

    def _revision(self, subject: str) -> str:
        return f"{revision_of(self._folder(subject))} {self.queue and self.queue.decision(subject)}"

    def _folder(self, subject: str) -> Path:
        folder = result_folder(self.folder, subject, self.reader)
        if not all(path.resolve().is_relative_to(self.folder) for path in (folder, folder / REPORT)):
            raise InputError("this result is a link to somewhere outside the folder; review it where it lies")
        return folder
