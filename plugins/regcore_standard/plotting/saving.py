"""A report's pictures as files for a paper, and as figures for a notebook."""

import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from matplotlib.figure import Figure
from PIL import Image

from regcore import Film, InputError, Picture, Result, Section, figure_style, staged_file, suggest
from regcore.cli import options
from regcore_standard.viewer.figures import Drawable, Loop, Sheet, figures_in
from regcore_standard.viewer.items import Bullseye, Chart
from regcore_standard.viewer.paper import bullseye_figure, chart_figure, sheet_figure
from regcore_standard.viewer.report import sections_of
from regcore_standard.viewer.stills import strip

FORMATS = ("svg", "pdf", "png")
_PRINT_DPI, _SCREEN_DPI = 300, 100
_LOOP_MS, _LEAST_FRAME_MS = 1400, 60  # as the page plays a film
_FILM_PX = 320
_SVG = "image/svg+xml"
_EDITABLE_TEXT = {"svg.fonttype": "none", "pdf.fonttype": 42}  # 42 is TrueType, which journals ask for


def figures(
    folder: options.ResultFolder,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default `figures` in the result.")] = None,
    formats: Annotated[str, typer.Option("--format", metavar="LIST", help="Any of these.")] = "svg,pdf,png",
) -> None:
    """Save a report's figures for a paper, and its films as GIF."""
    for path in Result(folder).save_figures(out, checked_formats(formats)):
        typer.echo(path)


def save_figures(
    sections: Sequence[Section] | Result, folder: str | Path, formats: Sequence[str] = FORMATS
) -> list[Path]:
    """Write each picture as `folder/NAME.FORMAT`, and each film as `NAME.gif`. Returns the files."""
    formats = checked_formats(formats)
    files = {}
    for name, item in _named(sections).items():
        if isinstance(item, Film | Loop):
            files[f"{name}.gif"] = _gif(item)
        elif isinstance(item, Picture) and item.media_type == _SVG:
            files[f"{name}.svg"] = item.data
        else:
            figure = _figure_of(item)
            files |= {f"{name}.{ending}": _drawn(figure, ending, _PRINT_DPI) for ending in formats}
    for name, content in files.items():
        with staged_file(Path(folder, name).expanduser()) as staged:
            staged.write_bytes(content)
    return [Path(folder, name).expanduser() for name in files]


def checked_formats(formats: Sequence[str]) -> list[str]:
    """Formats as people type them, such as `["PDF,.svg"]`, as plain endings."""
    endings = re.findall(r"\w+", (formats if isinstance(formats, str) else " ".join(map(str, formats))).lower())
    for ending in endings:
        if ending not in (*FORMATS, "gif"):
            raise InputError(f"there is no figure format {ending!r}; {suggest(ending, FORMATS)}")
    return [ending for ending in FORMATS if ending in endings]


def figures_of(sections: Sequence[Section] | Result) -> dict[str, Figure]:
    """By name, the matplotlib figure of each picture that is neither a film nor SVG text."""
    figures = {
        name: _figure_of(item)
        for name, item in _named(sections).items()
        if not isinstance(item, Film | Loop) and not (isinstance(item, Picture) and item.media_type == _SVG)
    }
    for figure in figures.values():  # Jupyter shows a bare Figure only once pyplot has been used
        vars(figure)["_repr_png_"] = partial(_drawn, figure, "png", _SCREEN_DPI)
    return figures


def _named(source: Sequence[Section] | Result) -> dict[str, Drawable]:
    return figures_in(sections_of(source.findings(), source.trace) if isinstance(source, Result) else source)


@figure_style()
def _figure_of(picture: Picture | Chart | Bullseye | Sheet) -> Figure:
    if isinstance(picture, Chart):
        return chart_figure(picture)
    if isinstance(picture, Bullseye):
        return bullseye_figure(picture)
    if isinstance(picture, Sheet):
        return sheet_figure(picture)
    if picture.figure is not None:
        return picture.figure
    image = Image.open(io.BytesIO(picture.data)).convert("RGBA")
    figure = Figure((image.width / _SCREEN_DPI, image.height / _SCREEN_DPI), dpi=_SCREEN_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image, interpolation="none")
    axes.set_axis_off()
    return figure


@figure_style(_EDITABLE_TEXT)
def _drawn(figure: Figure, ending: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=ending, dpi=dpi)
    return buffer.getvalue()


def _gif(film: Film | Loop) -> bytes:
    if isinstance(film, Loop):
        first, *rest = (Image.fromarray(strip(row, _FILM_PX)) for row in film.rows)
    else:
        first, *rest = (Image.open(io.BytesIO(picture.data)).convert("RGB") for picture in film.pictures)
    buffer, frame_ms = io.BytesIO(), max(_LEAST_FRAME_MS, _LOOP_MS // (1 + len(rest)))
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=frame_ms, loop=0)
    return buffer.getvalue()
