"""Small pieces of the reader's messages."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(things: Iterable[object], at_most: int = 12) -> str:
    """Distinct things in their order, with the middle left out when there are many."""
    words = list(dict.fromkeys(map(str, things)))
    return ", ".join(words if len(words) <= at_most else [*words[: at_most - 1], "…", words[-1]])


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def quoted(name: str) -> str:
    """A name from within the input. A cohort's tables and pages leave out what stands between these marks."""
    return f"“{name.replace('”', '?')}”"
