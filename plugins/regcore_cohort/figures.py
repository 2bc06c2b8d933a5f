"""A cohort's figures."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regcore import CYCLE_PERCENT, Array, Picture, readable, registry, title_of
from regcore_cohort.comparing import Agreement, Groups
from regcore_cohort.statistics import Moments
from regcore_standard.viewer.items import Plot

STYLE = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
"""Without mathtext, a group named `$x$` stays text."""
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
_PANEL_INCHES = (3.4, 2.7)
_PANELS_IN_A_ROW = 3
_LABEL_CHARACTERS = 34
_CROWD = 300  # with more points than this they shrink, and a vector file holds them as an image
_Drawn = tuple[Axes, Array, Array]
"""A panel, the places among the subjects of the points in it, and their (N, 2) values."""


class CohortFigure(Protocol):
    """What a plugin offers under the kind `cohort-figure`: figures of the regions that it knows."""

    def draw(self, means: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Sequence[Picture]:
        """From the means by measure, then by group, then by region; none if it knows none of the regions.

        Make each with `Picture.from_figure`, and give it a name, so that it is saved in `figures/`.
        """


def distributions(values: Mapping[str, Array], groups: Groups, flagged: Array, ids: Sequence[str]) -> Picture:
    figure, panels = _panels(len(values))
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(flagged))
    drawn = []
    for axes, (measure, own) in zip(panels, values.items(), strict=True):
        for place, places in enumerate(groups.values()):
            drawn.append(_points(axes, place - 0.08 + spread, own, places, flagged, place))
            found = Moments.of(own[places])
            axes.errorbar(place + 0.27, found.mean, found.sd, color="black", marker="_", linewidth=1)
        slant = {"rotation": 35, "ha": "right"} if sum(map(len, groups)) > 24 else {}
        axes.set_xticks(range(len(groups)), list(map(_short, groups)), **slant)  # type: ignore[arg-type]
        axes.set(xlim=(-0.6, len(groups) - 0.4), ylabel=_label(measure))
    caption = "Each subject, with the mean ± SD. Flagged subjects are hollow."
    return _linked(Picture.from_figure(figure, caption, name="distributions"), drawn, ids)


def curves(means: Mapping[str, Mapping[str, Sequence[Moments]]]) -> Picture:
    figure, panels = _panels(len(means))
    lines = {}
    for axes, (measure, by_group) in zip(panels, means.items(), strict=True):
        for place, (name, curve) in enumerate(by_group.items()):
            mean, sd = np.array([(moments.mean, moments.sd) for moments in curve]).T
            colour, dashes = _colour(place), "-" if place < len(_COLOURS) else "--"
            axes.fill_between(CYCLE_PERCENT, mean - sd, mean + sd, color=colour, alpha=0.15, linewidth=0)
            (lines[name],) = axes.plot(CYCLE_PERCENT, mean, dashes, color=colour)
        axes.set(xlim=(0, 100), xlabel="share of the cycle (%)", ylabel=_label(measure))
    if len(lines) > 1:
        names, across = list(map(_short, lines)), 2 * min(len(means), _PANELS_IN_A_ROW)
        figure.legend(lines.values(), names, loc="outside upper center", ncols=across, frameon=False)
    return Picture.from_figure(figure, "Mean curves, with bands of ± 1 SD.", name="curves")


def bland_altman(agreement: Agreement, flagged: Array, ids: Sequence[str], number: int) -> Picture:
    figure, (together, apart) = _panels(2, scale=1.25)
    ours, theirs, title = agreement.measured, agreement.readings, title_of(agreement.measure)
    column, everyone = _short(agreement.column), np.arange(len(ids))
    drawn = [_points(together, theirs, ours, everyone, flagged, 0)]
    together.axline((np.nanmin(theirs + 0 * ours),) * 2, slope=1, color="grey", linewidth=0.8)
    together.set(xlabel=column, ylabel=_label(agreement.measure))
    drawn.append(_points(apart, (ours + theirs) / 2, ours - theirs, everyone, flagged, 0))
    low, high = agreement.limits
    levels = {"bias": agreement.differences.mean, "−1.96 SD": low, "+1.96 SD": high}
    for name, level in levels.items():
        if math.isfinite(level):
            apart.axhline(level, color="black", linewidth=0.8, linestyle="-" if name == "bias" else "--")
            words = f"{name}\n{readable(level, agreement.measure)}"
            apart.text(1.02, level, words, transform=apart.get_yaxis_transform(), va="center")
    apart.set(xlabel="mean of the two", ylabel=f"regcore − {column}")
    caption = f"{title} against {agreement.column}, and their Bland–Altman plot. Flagged subjects are hollow."
    return _linked(Picture.from_figure(figure, caption, name=f"agreement-{number}"), drawn, ids)


def of_plugins(regional: Mapping[tuple[str, str], Array], groups: Groups) -> Iterator[Picture]:
    means: dict[str, dict[str, dict[str, float]]] = {}
    for (measure, region), values in regional.items():
        for name, places in groups.items():
            if np.isfinite(values[places]).any():
                means.setdefault(measure, {}).setdefault(name, {})[region] = float(np.nanmean(values[places]))
    for entry in registry().entries("cohort-figure"):
        plugin: CohortFigure = registry().load(entry.kind, entry.name)()
        yield from plugin.draw(means)


def _panels(count: int, scale: float = 1.0) -> tuple[Figure, list[Axes]]:
    across, down = min(count, _PANELS_IN_A_ROW), math.ceil(count / _PANELS_IN_A_ROW)
    figure = Figure((scale * across * _PANEL_INCHES[0], scale * down * _PANEL_INCHES[1]), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _points(axes: Axes, x: Array, y: Array, places: Array, flagged: Array, group: int) -> _Drawn:
    """Of the subjects at some `places`."""
    x, y, flagged = x[places], y[places], flagged[places]
    crowded = len(x) > _CROWD
    style = {"color": _colour(group), "markersize": 2 if crowded else 4.5, "alpha": 0.8, "rasterized": crowded}
    axes.plot(x[~flagged], y[~flagged], "o", markeredgewidth=0)[0].set(**style)
    axes.plot(x[flagged], y[flagged], "o", markerfacecolor="none")[0].set(**style)
    known = np.isfinite(x + y)
    return axes, places[known], np.c_[x, y][known]


def _linked(picture: Picture, drawn: Sequence[_Drawn], ids: Sequence[str]) -> Plot:
    """The picture has been drawn, so its panels lie where they will stay."""
    points, names = [], dict[str, int]()
    for axes, places, values in drawn:
        shares = (axes.transData - axes.figure.transFigure).transform(values).tolist()
        for place, (x, y) in zip(places, shares, strict=True):
            points.append((names.setdefault(ids[place], len(names)), round(x, 4), round(1 - y, 4)))
    links = [f"{name}/report.html" for name in names]
    return Plot(**attrs.asdict(picture, recurse=False), names=list(names), links=links, points=points)


def _colour(group: int) -> str:
    return _COLOURS[group % len(_COLOURS)]


def _label(measure: str) -> str:
    return textwrap.fill(title_of(measure), _LABEL_CHARACTERS)


def _short(text: str) -> str:
    text = re.sub(r"\s+", " ", text)
    return text if len(text) <= _LABEL_CHARACTERS else text[: _LABEL_CHARACTERS - 1] + "…"
