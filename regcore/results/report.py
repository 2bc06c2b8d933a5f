"""Self-contained HTML pages. Every piece of text is escaped."""

import base64
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from regcore.data.trace import Trace
from regcore.results.charts import line_chart
from regcore.results.findings import Check, Picture, Section, Table

THUMBNAILS = {"image/png": "thumbnail.png", "image/jpeg": "thumbnail.jpg", "image/svg+xml": "thumbnail.svg"}
_UNITS = {
    "_mm2_s": "mm²/s",
    "_deg_per_percent": "°/%",
    "_deg_per_mm": "°/mm",
    "_percent": "%",
    "_deg": "°",
    "_mm": "mm",
    "_ml": "ml",
    "_ml_m2": "ml/m²",
    "_g_m2": "g/m²",
    "_cm2": "cm²",
    "_g": "g",
    "_per_s": "1/s",
    "_ms": "ms",
}
_DIGITS = 3
_SMALLEST_PLAIN = 1e-4  # below it, a number is written with an exponent
_DECIMALS = {"%": 1, "°": 1, "ml": 1, "ml/m²": 1, "g": 1, "g/m²": 1, "cm²": 1, "mm": 2, "1/s": 2, "ms": 0}
"""The finest that an image tells a quantity in each unit, in decimal places."""
_SYMBOLS = {
    "r2": "R²",
    "rmse": "RMSE",
    "nmi": "NMI",
    "e2a": "E2A",
    "sd": "SD",
    "mapse": "MAPSE",
    "jacobian": "Jacobian",
}


def render_page(title: str, sections: Sequence[Section], subtitle: str = "", checks: Sequence[Check] = ()) -> str:
    """One HTML page that needs no other file and no network."""
    return _template("page.html").render(title=title, subtitle=subtitle, checks=checks, sections=sections)


def render_overview(summary: Mapping[str, Any], folder: Path) -> str:
    """A result in a few lines of HTML, for a notebook."""
    files = {kind: folder / name for kind, name in THUMBNAILS.items()}
    pictures = [Picture(file.read_bytes(), kind) for kind, file in files.items() if file.is_file()]
    return _template("overview.html").render(summary=summary, headline=headline_of(summary), pictures=pictures)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(inline=_inline, readable=readable, link=quote, kind=lambda item: type(item).__name__)
    environment.globals.update(zip=zip)
    return environment.get_template(name)


def render_result(summary: Mapping[str, Any], sections: Sequence[Section]) -> str:
    headline = headline_of(summary)
    table = Table({"measure": list(headline), "value": list(headline.values())})
    overview = [*([table] if headline else []), *summary["notes"]]
    several = len(summary["series"]) > 1
    made_by = {
        **({"series": ", ".join(summary["series"]), "main series": summary["main_series"]} if several else {}),
        "frames": summary["frames"],
        "reference frame": summary["reference"],
        **{key: summary[key] for key in ("seed", "threads", "device")},
        **summary["versions"],
    }
    record = Section("Run", [Table({"setting": list(made_by), "value": list(map(str, made_by.values()))})])
    return render_page(
        "regcore report",
        [
            *([Section("Summary", overview)] if overview else []),
            *sections,
            Section("Methods", [summary["methods"]]),
            record,
        ],
        summary["description"],
        [Check(**check) for check in summary["checks"]],
    )


def trace_sections(trace: Trace) -> list[Section]:
    strips = [
        Picture.from_array(strip.repeat(2, axis=0).repeat(2, axis=1), caption)
        for caption, strip in trace.previews.items()
    ]
    curves = [
        line_chart({"loss": (np.arange(len(loss)), loss)}, "step", "loss", f"Stage {name}")
        for name, loss in trace.losses.items()
    ]
    about = "The reference frame, then a few others, as the solver saw them. Results use the original frames."
    return [
        *([Section("Preprocessing", [about, *strips])] if strips else []),
        *([Section("Loss", curves)] if curves else []),
    ]


def headline_of(summary: Mapping[str, Any]) -> dict[str, str]:
    """The main measures, both names and values as a person would write them."""
    return {title_of(name): readable(summary["measures"][name], name) for name in summary["headline"]}


def methods_paragraph(about: Mapping[str, Any], analyses: Sequence[str]) -> str:
    """What was run, as a paper would put it: the versions, the spec's text and then the analyses'."""
    versions = dict(about["versions"])
    own, others = versions.pop("regcore-imaging"), ", ".join(f"{name} {number}" for name, number in versions.items())
    opening = f"Images were processed with regcore {own} ({others})."
    return " ".join(" ".join([opening, about["registration_methods"], *analyses]).split())


def title_of(measure: str) -> str:
    """A measure's name as a person would write it: `twist_deg` is `twist (°)`."""
    suffix = next((suffix for suffix in _UNITS if measure.endswith(suffix)), "")
    words = " ".join(_SYMBOLS.get(word, word) for word in measure.removesuffix(suffix).split("_"))
    return f"{words} ({_UNITS[suffix]})" if suffix else words


def readable(value: Any, name: str = "") -> str:
    """A measure or a cell as a person would write it: three digits, and no finer than suits the unit in its `name`."""
    if isinstance(value, float | np.floating):
        if not math.isfinite(value := float(value)):
            return "–"
        finest = [places for unit, places in _DECIMALS.items() if title_of(str(name)).endswith(f"({unit})")]
        if not finest and (value == round(value) or abs(value) < _SMALLEST_PLAIN):
            return f"{value:z.0f}" if abs(value) >= 1 else f"{value:z.{_DIGITS}g}"
        places = _DIGITS - 1 - int(f"{value:.{_DIGITS - 1}e}".partition("e")[2])
        return f"{value:z.{max(0, min([places, *finest]) if value else finest[0])}f}"
    if isinstance(value, list | tuple):
        return ", ".join(readable(item, name) for item in value) or "none"
    return "–" if value is None else str(value)


def _inline(picture: Picture) -> str:
    return f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
