"""From sections to a document, and from a document to one HTML file. Every piece of text is escaped."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import quote

import jinja2
import numpy as np

from regcore import Check, Picture, Section, readable
from regcore_standard.viewer.encoding import Json, bullseye_json, chart_json, view_json
from regcore_standard.viewer.figures import figures_in
from regcore_standard.viewer.items import Bullseye, Chart, Plot, Viewer

_HERE = Path(__file__).parent
CHART_LIBRARY = "chartkick", "django/static/chartkick/Chart.bundle.js"
_SAFE_IN_A_URL = " !$&'()*+,-./:;=?@[]^_`{|}~>"
_PARTS = re.compile(r'<main>(.*)</main>\n<script type="application/json" id="document">(.*?)</script>', re.S)
_SCRIPTED = re.compile('class="(film|listing)"|" data-points=')
_SPARK_POINTS = 120


class Document(TypedDict):
    """All that a page shows, as plain JSON. A server can send a new one to `page.show` in `static/page.js`."""

    title: str
    html: str
    """The text, tables and pictures, escaped, with an empty place for each viewer's images and charts."""
    viewers: list[Json]
    measures: list[Json]
    """The `name`, `title`, `text` and `unit` of each main measure."""


def render_page(title: str, sections: Sequence[Section], subtitle: str = "", checks: Sequence[Check] = ()) -> str:
    """One HTML page that needs no other file and no network."""
    return page_of(document(title, sections, subtitle=subtitle, checks=checks))


def document(title: str, sections: Sequence[Section], measures: Sequence[Json] = (), **more: Any) -> Document:
    """`more` is for the template: a `subtitle`, `checks`, what was `corrected`, and a result's `figures`."""
    viewers = [item for section in sections for item in section.items if isinstance(item, Viewer)]
    figures = {id(item): name for name, item in figures_in(sections).items()} if more.pop("figures", False) else {}
    more |= {"figure": lambda item: figures.get(id(item)), "figure_names": list(figures.values())}
    html = _template("body.html").render(title=title, sections=sections, measures=measures, viewers=viewers, **more)
    return Document(title=title, html=html, viewers=list(map(_viewer_json, viewers)), measures=list(measures))


def _viewer_json(viewer: Viewer) -> Json:
    panels = [
        {
            "name": name,
            "charts": [chart_json(item) for item in items if isinstance(item, Chart)],
            "bullseyes": [bullseye_json(item) for item in items if isinstance(item, Bullseye)],
        }
        for name, items in viewer.panels.items()
    ]
    return {"views": list(map(view_json, viewer.views)), "panels": panels}


def page_of(document: Document, modules: Mapping[str, str] | None = None, style: str = "") -> str:
    """A whole page. It runs no script but its own, and can reach no address.

    Args:
        modules: For a server, further JavaScript modules by name, such as `review/edit.js`. They run after the page's
            own, which they import as `regcore/page.js` and so on, and the page may then call the server that sent it.
        style: Further CSS.
    """
    entries = ["regcore/page.js"] * bool(document["viewers"] or modules or _SCRIPTED.search(document["html"]))
    sources = {f"regcore/{path.name}": path.read_text("utf-8") for path in sorted(_HERE.glob("static/*.js"))}
    del sources["regcore/types.js"]
    imports = {
        name: f"data:text/javascript;charset=utf-8,{quote(text, _SAFE_IN_A_URL)}"
        for name, text in ({**sources, **(modules or {})} if entries else {}).items()
    }
    charted = any(panel["charts"] for viewer in document["viewers"] for panel in viewer["panels"])
    data = _in_a_script({key: value for key, value in document.items() if key != "html"})
    return _template("page.html").render(
        title=document["title"],
        html=document["html"],
        data=data,
        style=(_HERE / "static/page.css").read_text("utf-8") + style,
        imports=_in_a_script({"imports": imports}),
        entries=[*entries, *(modules or ())],
        library=_chart_library() if charted or modules else "",
        served=bool(modules),
        # No text in the page can hold a hash of itself, and equal reports stay equal.
        nonce=hashlib.sha256((document["html"] + data).encode()).hexdigest()[:32],
    )


def stored_document(folder: str | Path) -> Document | None:
    """That of a result's `report.html`, at no cost. None if it is gone or older than 0.3: see `document_of`."""
    report = Path(folder, "report.html")
    if report.is_file() and (parts := _PARTS.search(report.read_text("utf-8"))):
        data = json.loads(parts[2])
        return Document(title=data["title"], html=parts[1], viewers=data["viewers"], measures=data["measures"])
    return None


def _in_a_script(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=np.generic.item).replace("<", r"\u003c")


@cache
def _chart_library() -> str:
    package, path = CHART_LIBRARY
    return base64.b64encode(zlib.compress((files(package) / path).read_bytes())).decode()


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(readable=readable, link=quote, kind=lambda item: type(item).__name__, spark=_spark)
    environment.filters.update(inline=Picture.data_url, points=_points)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(zip=zip)
    return environment.get_template(name)


def _points(plot: Plot) -> Json:
    return {"names": plot.names, "links": [f"./{quote(link)}" for link in plot.links], "points": plot.points}


def _spark(values: Sequence[float]) -> str:
    """The points of a small SVG line, from 0 to 100 across and down."""
    y = np.nan_to_num(np.asarray(values, float)[:: 1 + len(values) // _SPARK_POINTS], posinf=0, neginf=0)
    down = 100 * (y.max() - y) / (np.ptp(y) or 1)
    return " ".join(f"{a:.1f},{b:.0f}" for a, b in zip(np.linspace(0, 100, len(y)), down, strict=True))
