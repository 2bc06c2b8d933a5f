"""Components in words, for the methods paragraph."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from regcore.context import Context
from regcore.errors import InputError
from regcore.options import Described
from regcore.specs.registry import registry

OUTLINED = "Structures were outlined automatically by {}."


def in_words(*parts: object) -> str:
    """Components or phrases as one list, "a, b and c". A component that is not `Described` goes by its name."""
    *others, last = list(filter(None, map(_phrase, parts))) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _phrase(part: object) -> str:
    if isinstance(part, str | Described):
        return part if isinstance(part, str) else part.in_words
    with suppress(InputError):  # it was made in Python, and no plugin offers it
        entry = registry().entry_of(type(part))
        return f"the {entry.kind} “{entry.name}”" + f" of {entry.package}" * bool(entry.package)
    return type(part).__name__


@contextmanager
def described(part: object, sentence: str, context: Context) -> Iterator[None]:
    """Put `sentence`, with the part's words for `{}`, before what is said meanwhile. See `Context.method`."""
    start = len(context.methods)
    yield
    if not (said := context.methods[start:]) or (isinstance(part, Described) and all(said)):
        context.methods.insert(start, sentence.format(in_words(part)))
