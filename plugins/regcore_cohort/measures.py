"""Which of a result's measures a cohort lists, compares and shows."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from regcore import title_of

_INDEX = re.compile(r"(^|_)(frame|slice)$")
_LIMIT = re.compile(r"(^|_)interval_(low|high)_")


def is_measure(name: str, value: Any) -> bool:
    """Whether it is a quantity, though perhaps withheld: no frame's number, interval's limit, answer or text."""
    return (value is None or type(value) in (int, float)) and not (_INDEX.search(name) or _LIMIT.search(name))


def listed_measures(summary: Mapping[str, Any]) -> dict[str, Any]:
    """What has a column in `results.csv`: the headline first, and then all that is one number, or yes or no."""
    measures, headline = summary["measures"], summary["headline"]
    plain = [name for name, value in measures.items() if value is None or isinstance(value, int | float)]
    names = [*headline, *sorted(plain, key=lambda name: bool(_LIMIT.search(name)))]
    return {sys.intern(name): measures[name] for name in names if not _INDEX.search(name)}


def meaning_of(name: str, meanings: Mapping[str, str]) -> str:
    if name not in meanings and (limit := _LIMIT.search(name)):
        end, measure = "lower" if limit[2] == "low" else "upper", _LIMIT.sub(r"\1", name)
        return f"The {end} end of the subject's own interval of {measure}. It is in no statistic."
    return meanings.get(name) or title_of(name)


def matching(patterns: Sequence[str], names: Collection[str]) -> list[str]:
    """The names that `--measures` chooses, in its order."""
    found = (name for pattern in patterns for name in names if fnmatchcase(name.lower(), pattern.lower()))
    return list(dict.fromkeys(found))
