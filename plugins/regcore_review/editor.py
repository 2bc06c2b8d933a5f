"""Changing result folders, and taking changes back. A result is the only record of its edits."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
from rich.progress import Progress

from regcore import InputError, Result, analyze, run_again, staged_folder
from regcore_standard.viewer import Document, Edit, TakesEdits, document_of, stored_document

_MOST_UNDO_BYTES = 500_000_000  # an edit of a cine study takes 4 MB, and tracking it again 50 MB


def revision_of(folder: Path) -> str:
    """It changes with anything in a result, as the summary has a checksum of each file."""
    file = folder / "summary.json"
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file.is_file() else ""


def is_edited(result: Result) -> bool:
    edits = result.summary.get("edits", {})
    return bool(edits.get("parts") or edits.get("settings"))


def is_reanalysed(result: Result) -> bool:
    return "analysis_versions" in result.summary


def shown(result: Result) -> Document:
    return stored_document(result.folder) or document_of(result)


@attrs.frozen(eq=False)
class Step:
    """What a change replaced."""

    folder: Path
    leads_to: str
    files: Mapping[str, bytes]
    added: Sequence[str]
    first_measures: Sequence[Mapping[str, Any]]
    """The main measures before the first of the changes that led here."""

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))


class Editor:
    """For one thread. What can be undone is kept in memory, so that nothing is left lying about."""

    def __init__(self, threads: int | None) -> None:
        self._threads, self._steps, self._progress = threads, list[Step](), Progress(disable=True)

    def progress(self) -> dict[str, Any]:
        """The innermost stage that is counting its steps. Any thread may ask."""
        tasks = self._progress.tasks
        return {"stage": tasks[-1].description, "percent": tasks[-1].percentage} if tasks else {}

    def last_step(self, folder: Path) -> Step | None:
        """None if another program has changed the result since."""
        step = next((own for own in reversed(self._steps) if own.folder == folder), None)
        return step if step and step.leads_to == revision_of(folder) else None

    def edit(self, result: Result, edit: Edit) -> None:
        study, overrides, labels, again = result.study, dict[str, Any](), None, False
        for name, analysis in result.analysis_spec().analyses.items():
            if isinstance(analysis, TakesEdits) and (change := analysis.change_for(edit, study)):
                overrides |= {f"analyses.{name}.{key}": value for key, value in change.options.items()}
                labels = {edit.series: change.labels} if change.labels else labels
                again |= change.run_again
        if not (overrides or labels):
            raise InputError(f"no analysis takes edits of the tool {edit.tool!r}")
        with self._undoable(result):
            analyze(result, labels=labels, overrides=overrides, threads=self._threads)
            if again:
                run_again(result.folder, threads=self._threads, progress=self._progress)

    def store_as_shown(self, result: Result) -> None:
        """The page of an earlier release's result shows what is found now, which its summary may not hold."""
        if stored_document(result.folder) is None:
            with self._undoable(result):
                analyze(result, threads=self._threads)

    def run_again(self, result: Result, discard_edits: bool) -> None:
        with self._undoable(result):
            run_again(result.folder, discard_edits=discard_edits, threads=self._threads, progress=self._progress)

    def automatic_copy(self, result: Result, out: Path) -> None:
        """The result as no reader has touched it. One at `out` already keeps its own edits."""
        if is_edited(result) or revision_of(out):
            run_again(result.folder, discard_edits=True, out=out, threads=self._threads, progress=self._progress)
        else:
            _write(out, _own_files(result))

    def undo(self, folder: Path) -> None:
        if (step := self.last_step(folder)) is None:
            raise InputError("there is nothing to undo")
        _write(folder, step.files, step.added)
        self._steps.remove(step)

    @contextmanager
    def _undoable(self, result: Result) -> Iterator[None]:
        folder, before = result.folder, _own_files(result)
        measures = step.first_measures if (step := self.last_step(folder)) else shown(result)["measures"]
        try:
            yield
        finally:  # the first half of a change may have been made
            after = _own_files(Result(folder))
            if files := {name: content for name, content in before.items() if after.get(name) != content}:
                self._steps.append(Step(folder, revision_of(folder), files, sorted(after.keys() - before), measures))
            while self._steps[1:] and sum(step.size for step in self._steps) > _MOST_UNDO_BYTES:
                del self._steps[0]


def _own_files(result: Result) -> dict[str, bytes]:
    found = {path.relative_to(result.folder).as_posix(): path for path in result.folder.rglob("*") if path.is_file()}
    return {name: found[name].read_bytes() for name in result.summary["files"] if name in found}


def _write(folder: Path, files: Mapping[str, bytes], outdated: Sequence[str] = ()) -> None:
    with staged_folder(folder, outdated) as new:
        for name, content in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(content)
