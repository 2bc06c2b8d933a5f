"""Which cases and pipelines to run, by their names in the suite or as the tables print them."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from regcore import InputError, suggest
from regcore_bench.suite import NO_REGISTRATION, TRUE_MOTION, Suite

_REMARK = re.compile(r" \((n = \d+|\d+ of \d+ cases|older code|not run|, )+\)$")
Printed = Mapping[str, Collection[str]]


def chosen(kind: str, patterns: Iterable[str], known: Collection[str], printed: Printed | None = None) -> set[str]:
    """The `known` names that the patterns give, or with no pattern all. `printed` has those of each title."""
    found, titles = set[str](), {title.casefold(): names for title, names in (printed or {}).items()}
    for pattern in patterns:
        plain = _REMARK.sub("", pattern.strip())
        own = {name for name in known if name == plain or fnmatchcase(name, plain)} or titles.get(plain.casefold())
        if not own:
            raise InputError(f"the suite has no {kind} {pattern!r}; {suggest(pattern, known)}")
        found.update(own)
    return found or set(known)


def datasets_by_title(suite: Suite) -> Printed:
    found: dict[str, list[str]] = {}
    for table in suite.tables.values():
        found.setdefault(table.title, []).extend(table.datasets)
    return found


def pipelines_by_title(suite: Suite) -> Printed:
    found: dict[str, list[str]] = {}
    for name in (NO_REGISTRATION, TRUE_MOTION, *suite.pipelines):
        found.setdefault(suite.title(name), []).append(name)
    return found
