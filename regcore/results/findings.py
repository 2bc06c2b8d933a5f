"""What an analysis hands back. The core writes it out; all text is treated as text."""

from __future__ import annotations

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
from PIL import Image

from regcore.data.grid import Array
from regcore.data.tables import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CYCLE_PERCENT = tuple(range(0, 100, 2))
"""Where in a cycle every subject's curves are given, whatever their frames."""


@attrs.frozen
class Check:
    """A quality check, named for what it looks for, with what was measured in `detail`."""

    name: str
    passed: bool = attrs.field(converter=bool)
    detail: str


@attrs.frozen
class Picture:
    data: bytes = attrs.field(repr=False)
    media_type: str
    caption: str = ""
    name: str = attrs.field(default="", kw_only=True)
    """For its files, when figures are saved. Without one, it is named after its section."""
    figure: Figure | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """What it was drawn from, which gives the vector formats."""

    @classmethod
    def from_array(cls, pixels: Array, caption: str = "", *, lossy: bool = False) -> Picture:
        """From uint8 (rows, columns) or (rows, columns, 3). `lossy` makes a smaller JPEG."""
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG" if lossy else "PNG", quality=82, compress_level=1)
        return cls(buffer.getvalue(), "image/jpeg" if lossy else "image/png", caption)

    @classmethod
    def from_figure(cls, figure: Figure, caption: str = "", name: str = "") -> Picture:
        """From a matplotlib figure, at its own resolution."""
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 1})
        return cls(buffer.getvalue(), "image/png", caption, name=name, figure=figure)

    @classmethod
    def from_svg(cls, svg: str, caption: str = "") -> Picture:
        return cls(svg.encode(), "image/svg+xml", caption)

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@attrs.frozen
class Film:
    """Pictures that play in a loop, with a slider."""

    pictures: Sequence[Picture]
    caption: str = ""


@attrs.frozen(eq=False)
class Table:
    columns: Columns
    caption: str = ""
    links: Sequence[str | None] = ()
    """A relative path for each row's first cell to link to."""
    bold: Collection[tuple[int, int]] = ()
    """The (row, column) of each cell to stress, counted from 0."""


@attrs.frozen
class Section:
    """A part of a report: paragraphs, pictures, films, tables and `Viewer`s of `regcore_standard.viewer`, in order."""

    title: str
    items: Sequence[str | Picture | Film | Table | object]


@attrs.frozen(eq=False, kw_only=True)
class Findings:
    """What an analysis found. Every part is optional.

    Examples:
        >>> check = Check("thin_wall", passed=True, detail="It is 9 mm thick, and the least is 3 mm.")
        >>> findings = Findings(measures={"mass_g": 143.27}, headline=["mass_g"], checks=[check])
        >>> [(regcore.title_of(name), regcore.readable(findings.measures[name])) for name in findings.headline]
        [('mass (g)', '143')]
    """

    measures: Mapping[str, Any] = attrs.field(factory=dict)
    """For `summary.json`: numbers, text, lists or tables of them, with units in the names."""
    headline: Sequence[str] = ()
    """The few measures to print, and to put in a cohort's table."""
    titles: Mapping[str, str] = attrs.field(factory=dict)
    """Short names for those, as their readers know them, in the order for the report's first screen."""
    checks: Sequence[Check] = ()
    tables: Mapping[str, Columns] = attrs.field(factory=dict)
    """Each is written to `tables/NAME.csv`."""
    maps: Mapping[str, Array] = attrs.field(factory=dict)
    """(X, Y, Z) or (X, Y, Z, C) on the reference grid. Each is written to `maps/NAME.nii.gz`."""
    series_maps: Mapping[str, Mapping[str, Array]] = attrs.field(factory=dict)
    """In a study, `maps` are the main series'. These are any series' by its name, on its own reference grid."""
    sections: Sequence[Section] = ()
    regional: Mapping[str, Mapping[str, float]] = attrs.field(factory=dict)
    """By measure and then by region, for `tables/regional.csv`, which a cohort pools."""
    curves: Mapping[str, Mapping[str, Array]] = attrs.field(factory=dict)
    """By measure and then by region, the values at `CYCLE_PERCENT`, for `tables/curves.csv`, which a cohort pools."""
    meanings: Mapping[str, str] = attrs.field(factory=dict)
    """A sentence for each headline, regional and curve measure, for a cohort's data dictionary."""
    methods: str = ""
    """What was measured and how, with citations, as a paper would put it."""
    thumbnail: Picture | None = None
    """A small strip by which to judge the result at a glance, in a cohort's review page."""

    def of_series(self, name: str) -> Findings:
        """These findings, named after their series so that they can stand beside those of the study's others."""

        def named(items: Mapping[str, Any]) -> dict[str, Any]:
            return {f"{name}_{key}": value for key, value in items.items()}

        return Findings(
            measures=named(self.measures),
            tables=named(self.tables),
            regional=named(self.regional),
            curves=named(self.curves),
            meanings=named(self.meanings),
            headline=[f"{name}_{key}" for key in self.headline],
            titles={key: f"{title}, {name}" for key, title in named(self.titles).items()},
            checks=[attrs.evolve(check, name=f"{name}_{check.name}") for check in self.checks],
            series_maps={name: self.maps},
            sections=[attrs.evolve(section, title=f"{section.title}: {name}") for section in self.sections],
        )
