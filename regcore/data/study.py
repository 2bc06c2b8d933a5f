"""The series of one examination."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

import attrs

from regcore.data.series import Series
from regcore.errors import InputError, SpecError, gathered, suggest

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")


@attrs.frozen(eq=False, kw_only=True)
class Study(Mapping[str, Series]):
    """Series by name, in one world, such as several views of an organ, or slices that were scanned one by one.

    Names are published, as folders too, so they are lower-case letters, digits, `-` and `_`, and identify nobody.
    """

    series: Mapping[str, Series]
    main: str
    """The name of the series that stands for the study wherever one is needed."""
    notes: tuple[str, ...] = ()
    """What was chosen or left out. Those about one series are that series' own."""

    @classmethod
    def of(cls, series: Series | Study) -> Study:
        """A lone series is a study of one."""
        return series if isinstance(series, Study) else cls(series={"main": series}, main="main")

    def __attrs_post_init__(self) -> None:
        for name in self.series:
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot name a series; use up to 60 lower-case letters, digits, - and _")
        require_series(self.main, self.series)

    def __getitem__(self, name: str) -> Series:
        return self.series[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.series)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def main_series(self) -> Series:
        return self.series[self.main]

    @property
    def all_notes(self) -> list[str]:
        """Its own notes, and then its series'."""
        told = {name: [n for n in series.notes if not self.tells(n)] for name, series in self.items()}
        return [*self.notes, *gathered(told)]

    def tells(self, note: str) -> bool:
        """Whether a series' note is among the study's already."""
        return any(own == note or own.endswith(f": {note}") for own in self.notes)

    def with_series(self, series: Mapping[str, Series]) -> Study:
        """The study with these series replaced or added."""
        return attrs.evolve(self, series={**self.series, **series})

    def with_each(self, change: Callable[[str, Series], Series]) -> Study:
        """The study with `change(name, series)` in place of each series. An `InputError` gets the series' name."""
        changed = {}
        for name, series in self.items():
            with self.naming(name):
                changed[name] = change(name, series)
        return attrs.evolve(self, series=changed)

    def select(self, names: Collection[str]) -> Study:
        """The study with only the named series, among which is the main one."""
        return attrs.evolve(self, series={name: series for name, series in self.items() if name in names})

    def with_notes(self, *notes: str) -> Study:
        return attrs.evolve(self, notes=(*self.notes, *notes))

    @contextmanager
    def naming(self, name: str) -> Iterator[None]:
        """Say which of several series an error is about."""
        try:
            yield
        except InputError as error:
            if len(self) == 1 or isinstance(error, SpecError):
                raise
            raise InputError(f"{name}: {error}") from error


def require_series(name: str, names: Collection[str]) -> None:
    if name not in names:
        raise InputError(f"the study has no series {name!r}; {suggest(str(name), names)}")
