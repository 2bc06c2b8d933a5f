"""The errors that a user sees as one message, with no traceback."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches


class RegcoreError(Exception):
    """Work could not be done; the message says why."""


class InputError(RegcoreError):
    """A file, option or spec is at fault; the message names it and the remedy."""


class SpecError(InputError):
    """Every fault found in one spec."""

    def __init__(self, source: str, problems: Iterable[str]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n  ".join([f"{source} is not valid:", *self.problems]))


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a misspelt word: the nearest known one, or else all of them."""
    choices = sorted(set(known))
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none to choose from"


def gathered(notes: Mapping[str, Collection[str]]) -> list[str]:
    """Each series' notes once, after the names of the series that they concern unless that is all of them."""
    concerned = {note: [name for name in notes if note in notes[name]] for own in notes.values() for note in own}
    shared = [note for note, names in concerned.items() if len(names) == len(notes)]
    return shared + [f"{', '.join(names)}: {note}" for note, names in concerned.items() if note not in shared]
