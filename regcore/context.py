"""What a running component is handed besides the data: device, randomness, progress and a log."""

from collections.abc import Iterator

import attrs
import torch
from rich.progress import Progress

from regcore.data.series import Series
from regcore.data.study import Study
from regcore.errors import gathered


def _as_device(device: str | torch.device) -> torch.device:
    return torch.device(device)


@attrs.define(eq=False, kw_only=True)
class Context:
    """What a component runs with. Its tensors go on `device`, and its random draws come from `generator`."""

    device: torch.device = attrs.field(default=torch.device("cpu"), converter=_as_device)
    seed: int = 0
    progress: Progress | None = None
    stage: str = ""
    """The name of what is running, which the pipeline sets."""
    losses: dict[str, list[float]] = attrs.field(factory=dict)
    notes: list[str] = attrs.field(factory=list)
    methods: list[str] = attrs.field(factory=list)
    generator: torch.Generator = attrs.field(init=False)
    """Seeded, and on the CPU so that every device sees the same draws. torch's global one is seeded too."""

    def __attrs_post_init__(self) -> None:
        self.generator = torch.Generator().manual_seed(self.seed)

    def steps(self, count: int, description: str | None = None) -> Iterator[int]:
        """`range(count)`, with a progress bar."""
        if self.progress is None:
            yield from range(count)
            return
        task = self.progress.add_task(description or self.stage, total=count)
        try:
            for step in range(count):
                yield step
                self.progress.advance(task)
        finally:
            self.progress.remove_task(task)

    def each(self, study: Study) -> Iterator[tuple[str, Series]]:
        """`study.items()`, with the notes and loss curves that arise meanwhile put down to their series."""
        if len(study) == 1:
            yield from study.items()
            return
        stage, before, notes = self.stage, self.notes, dict[str, list[str]]()
        try:
            for name, series in study.items():
                self.stage, self.notes = f"{stage}, {name}", notes.setdefault(name, [])
                yield name, series
        finally:
            self.stage, self.notes = stage, list(dict.fromkeys([*before, *gathered(notes)]))

    def record(self, *losses: float) -> None:
        """Add to the running stage's loss curve."""
        self.losses.setdefault(self.stage, []).extend(losses)

    def note(self, text: str) -> None:
        """Tell the user something, in the terminal, the summary and the report."""
        if text not in self.notes:
            self.notes.append(text)

    def method(self, text: str) -> None:
        """Say what has just been done, in sentences with citations, for the methods paragraph.

        A segmenter, preprocessor or solver also gets a sentence from its `in_words`, or if it has none and says nothing
        from its name. One that takes no part says "". A cohort counts the subjects of whom each sentence is true.
        """
        self.methods.append(text)
