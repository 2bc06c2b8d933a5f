"""The two papers' kinds of figure, each drawn wherever the metrics have left the arrays for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from regcore import Array, Picture, Section, figure_style
from regcore_bench.results import NOT_RUN, Results, Trial
from regcore_bench.suite import NO_REGISTRATION

_WIDTH_INCHES = 10.6
_PANELS_IN_A_ROW = 5
_CASES_DRAWN = 4
_DIRECTIONS = ("radial", "circumferential", "longitudinal")
_STYLE: Any = {"font.size": 9, "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}

Details = dict[str, dict[str, Array]]
"""By each pipeline's title, its arrays for one case."""


def figure_sections(results: Results) -> Iterator[Section]:
    """A section for each data set. A pipeline is drawn with its first seed."""
    for dataset in results.suite.datasets:
        rows = results.of([dataset])
        scored = [trial.case for trial in rows.get(NO_REGISTRATION, ()) if trial.failure != NOT_RUN]
        cases = {case: _details(results, rows, case) for case in scored}
        with figure_style(_STYLE):
            pictures = list(_landmark_boxes(list(cases.values())))
            for case, details in list(cases.items())[:_CASES_DRAWN]:
                for draw in (_scenes, _strain_curves, _radial_violins, _profiles, _jacobian_maps, _helix_maps):
                    pictures += [Picture.from_figure(figure, f"{case}: {text}") for figure, text in draw(details)]
        if pictures:
            note = [f"The first {_CASES_DRAWN} of {len(cases)} cases are drawn."] * (len(cases) > _CASES_DRAWN)
            yield Section(dataset, [*note, *pictures])


def _details(results: Results, rows: dict[str, list[Trial]], case: str) -> Details:
    firsts = {
        name: next((t.details for t in trials if t.case == case and t.details), {}) for name, trials in rows.items()
    }
    return {results.title(name): details for name, details in firsts.items()}


def _each(details: Details, key: str) -> dict[str, Array]:
    return {title: arrays[key] for title, arrays in details.items() if key in arrays}


def _pen(details: Details, title: str) -> dict[str, str]:
    index = list(details).index(title)
    return {"color": f"C{(index - 1) % 10}" if index else "0.65", "label": title}


def _figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    figure = Figure((_WIDTH_INCHES, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def _panels(titles: list[str]) -> tuple[Figure, list[Any]]:
    rows, columns = -(-len(titles) // _PANELS_IN_A_ROW), min(len(titles), _PANELS_IN_A_ROW)
    figure, axes = _figure(rows, columns, 2.3 * rows, sharex=True, sharey=True)
    figure.set_figwidth(1 + (_WIDTH_INCHES - 1) * columns / _PANELS_IN_A_ROW)
    for panel in axes:
        panel.set_axis_off()
    for panel, title in zip(axes, titles, strict=False):
        panel.set(title=title, aspect="equal")
    return figure, axes[: len(titles)]


def _landmark_boxes(cases: list[Details]) -> Iterator[Picture]:
    kinds = {"landmark_es_errors": "End-systole", "landmark_errors": "All frames with truth"}
    pooled: dict[str, dict[str, list[float]]] = {}
    for key, label in kinds.items():
        for details in cases:
            for title, errors in _each(details, key).items():
                pooled.setdefault(label, {}).setdefault(title, []).extend(errors)
    if pooled:
        figure, axes = _figure(1, len(pooled), 1 + 0.3 * max(map(len, pooled.values())), sharex=True)
        for panel, (label, errors_by_title) in zip(axes, pooled.items(), strict=True):
            panel.boxplot(list(errors_by_title.values()), orientation="horizontal", widths=0.6)
            panel.set(title=label, xlabel="Landmark error, mm", yticklabels=list(errors_by_title), xlim=(0, None))
            panel.invert_yaxis()
        yield Picture.from_figure(figure, "Landmark errors of all cases: medians, quartiles and outliers.")


def _scenes(details: Details) -> Iterator[tuple[Figure, str]]:
    if walls := _each(details, "scene_wall"):
        figure, axes = _panels(list(walls))
        for panel, (title, wall) in zip(axes, walls.items(), strict=True):
            found, true, jacobian = (details[title][f"scene_{name}"] for name in ("found", "true", "jacobian"))
            dots = panel.scatter(
                *wall.T, c=jacobian, s=9, linewidths=0, cmap="coolwarm", vmin=0.85, vmax=1.15, alpha=0.6
            )
            panel.plot(*np.stack([found, true]).transpose(2, 0, 1), color="black", linewidth=0.7)
            panel.scatter(*true.T, color="#00a050", s=14, zorder=3)
            panel.scatter(*found.T, color="black", marker="x", s=14, linewidths=1, zorder=3)
        figure.colorbar(dots, ax=figure.axes, label="Jacobian", shrink=0.8)
        yield figure, "the wall at end-systole from the side, with tracked landmarks (crosses) and true ones (green)."


def _strain_curves(details: Details) -> Iterator[tuple[Figure, str]]:
    directions = [name for name in _DIRECTIONS if _each(details, f"{name}_curve")]
    if directions and len(next(iter(_each(details, f"{directions[0]}_curve").values()))) > 2:
        figure, axes = _figure(1, len(directions), 2.8)
        for panel, name in zip(axes, directions, strict=True):
            _draw_curves(panel, details, f"{name}_curve")
            panel.set(title=name.capitalize(), xlabel="Frame", ylabel="Strain, %")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
        yield figure, "global engineering strain."


def _draw_curves(panel: Any, details: Details, key: str, row: Any = ...) -> None:
    for title, curve in _each(details, key).items():
        panel.plot(curve[row], linewidth=1.3, **_pen(details, title))
    for curve in list(_each(details, f"true_{key}").values())[:1]:
        panel.plot(curve[row], "k--", linewidth=1, label="Truth")


def _radial_violins(details: Details) -> Iterator[tuple[Figure, str]]:
    samples = {title: values for title, values in _each(details, "radial_samples").items() if np.ptp(values) > 0.01}
    if samples:
        figure, (panel,) = _figure(1, 1, 0.9 + 0.4 * len(samples))
        inner = [np.clip(values, *np.percentile(values, (0.5, 99.5))) for values in samples.values()]
        bodies = panel.violinplot(inner, orientation="horizontal", showmedians=True, widths=0.85)["bodies"]
        for body, title in zip(bodies, samples, strict=True):
            body.set_facecolor(_pen(details, title)["color"])
        panel.set_yticks(range(1, len(samples) + 1), list(samples))
        panel.set_xlabel("Radial strain, %")
        panel.invert_yaxis()
        yield figure, "radial engineering strain throughout the wall at end-systole, without the outermost 1%."


def _profiles(details: Details) -> Iterator[tuple[Figure, str]]:
    if _each(details, "profiles"):
        figure, axes = _figure(1, 3, 2.8)
        for row, (panel, title) in enumerate(zip(axes, ("Displacement u, mm", "∂u/∂x", "J"), strict=True)):
            _draw_curves(panel, details, "profiles", row)
            panel.set(title=title, xlabel="x, pixels")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
        yield figure, "profiles along the middle row."


def _jacobian_maps(details: Details) -> Iterator[tuple[Figure, str]]:
    if maps := _each(details, "jacobian_map"):
        maps = {"Truth": next(iter(_each(details, "true_jacobian_map").values()))} | maps
        yield _maps(maps, "Jacobian", cmap="coolwarm", vmin=0.4, vmax=1.6), "the Jacobian determinant."


def _helix_maps(details: Details) -> Iterator[tuple[Figure, str]]:
    if maps := _each(details, "helix_map"):
        yield _maps(maps, "Helix angle, °", cmap="twilight_shifted", vmin=-90, vmax=90), "helix angles in the wall."


def _maps(maps: dict[str, Array], label: str, **colours: Any) -> Figure:
    figure, axes = _panels(list(maps))
    for panel, values in zip(axes, maps.values(), strict=True):
        image = panel.imshow(values.T, origin="lower", interpolation="nearest", **colours)
    figure.colorbar(image, ax=figure.axes, label=label, shrink=0.8)
    return figure
