"""Keeping paths out of what is published, as they often hold a patient's name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

_PLAIN_WORD = re.compile(r"[^\W_]*|[a-z-]+|\W+")
_ABSOLUTE_PATH = re.compile(r"(?<![\w\])/])(?:/|[A-Za-z]:\\)[^\s'\"]+[/\\][^\s'\",;:]*")
_REST_OF_PATH = re.compile(r"(\[\w+\])[/\\][^\s'\",;:]*")


def without_paths(text: str, paths: Mapping[Path, str], names: Mapping[str, str] | None = None) -> str:
    """A note or a message with `[role]` for each of the given paths, and `[path]` for any other absolute one.

    Args:
        text: What is to be published.
        paths: The role of each path. It is replaced as given, resolved or by its name alone, unless that is one plain
            word, such as a folder named `cine`, which cannot be told from the text's own words.
        names: The role of each further name to replace, be it a plain word or not.

    Examples:
        >>> without_paths("Doe_J.nii is shorter than /scans/Doe/b.nii", {Path("in/Doe_J.nii"): "input"})
        '[input] is shorter than [path]'
    """
    roles = dict(names or {})
    for path, role in paths.items():
        spellings = (str(path), os.path.realpath(path), path.name)
        roles |= {spelling: role for spelling in spellings if not _PLAIN_WORD.fullmatch(spelling)}
    roles |= {repr(name)[1:-1]: role for name, role in roles.items()}  # as Python's own errors escape them
    if found := sorted((name for name in roles if name and name in text), key=len, reverse=True):
        whole_names = rf"(?<![^\W_])({'|'.join(map(re.escape, found))})(?![^\W_])"
        text = re.sub(whole_names, lambda match: f"[{roles[match[1]]}]", text)
    return _REST_OF_PATH.sub(r"\1", _ABSOLUTE_PATH.sub("[path]", text))
