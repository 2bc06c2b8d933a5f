"""A result in words: its measures as a person would write them, its methods, and its overview in a notebook."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from regcore.results.findings import Picture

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


def render_overview(summary: Mapping[str, Any], folder: Path) -> str:
    """A result in a few lines of HTML, for a notebook."""
    files = {kind: folder / name for kind, name in THUMBNAILS.items()}
    pictures = [Picture(file.read_bytes(), kind) for kind, file in files.items() if file.is_file()]
    template = jinja2.Template((Path(__file__).parent / "templates/overview.html").read_text("utf-8"), autoescape=True)
    return str(template.render(summary=summary, headline=headline_of(summary), pictures=pictures))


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
