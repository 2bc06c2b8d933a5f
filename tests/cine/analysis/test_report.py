import csv
import re

import attrs
import numpy as np
import pytest
from skimage.measure import points_in_poly

import regcore
from regcore.testing import check_analysis
from regcore_cine.analysis.curves import curves_of
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.images import main_view
from regcore_cine.analysis.sections import Report
from regcore_cine.analysis.strain import Strain
from regcore_heart.wall.geometry import unit, values_at
from regcore_standard.viewer import Bullseye
from tests.cine.analysis.hearts import analysed, flagged, phantom, stored_as


def test_it_conforms():
    check_analysis(Strain())


def in_world(view, path, index):
    indices = np.column_stack([np.full(len(path), index), path])[np.isfinite(path[:, 0])]
    return view.grid.to_world(indices[:, np.argsort(view.grid.slices_first)])


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), ()), ((1, 0, 2), (2,)), ((2, 0, 1), (1,))])
def test_slices_run_from_the_base_and_are_shown_as_the_bullseye_is(order, flips):
    heart = phantom()
    deformation = wall_strain(stored_as(heart.series, order, flips), heart.truth)
    view = main_view(deformation, "main")

    def place(name):
        paths = [path for (frame, _), path in view.regions[name].items() if frame == 0]
        return view.to_screen @ np.nanmean(np.concatenate(paths), axis=0)

    for apart, axis in (
        (place("10 mid inferior") - place("7 mid anterior"), 1),
        (place("16 apical lateral") - place("14 apical septal"), 0),
    ):
        assert unit(apart)[axis] > 0.7
    slices = {name: [list(view.slices).index(n) for _, n in paths] for name, paths in view.regions.items()}
    assert (
        np.mean(slices["1 basal anterior"]) < np.mean(slices["7 mid anterior"]) < np.mean(slices["13 apical anterior"])
    )


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), ()), ((2, 1, 0), (0, 1))])
def test_the_tracked_wall_lies_on_the_true_one_where_it_crosses_each_slice(order, flips):
    heart = phantom()
    view, systole = (
        main_view(wall_strain(stored_as(heart.series, order, flips), heart.truth), "main"),
        heart.end_systole,
    )
    cavity = heart.labels_in(systole) == heart.series.labels.names["cavity"]
    (paths,) = (own.paths for own in view.outlines if (own.group, own.name) == ("Tracked", "endocardium"))
    slices = sorted(index for frame, index in paths if frame == systole)[2:-2]
    assert len(slices) >= 3
    for index in slices:
        inner = in_world(view, paths[systole, index], index)
        outwards = unit(inner - inner.mean(axis=0))
        assert values_at(cavity, heart.series.grid, inner - 2 * outwards).min() > 0.5
        assert values_at(cavity, heart.series.grid, inner + 2 * outwards).max() < 0.5


def test_each_segments_outline_holds_its_own_voxels():
    deformation = wall_strain(phantom().series, phantom().truth)
    view, wall = main_view(deformation, "main"), deformation.wall
    for name, paths in view.regions.items():
        own = deformation.segments == int(name.split()[0])
        for (frame, index), path in paths.items():
            held = points_in_poly(wall.voxels[:, :2], path) & (wall.voxels[:, 2] == index)
            assert frame != 0 or own[held].mean() > 0.8, (name, index)
    assert len(view.regions) >= 16


def test_withheld_measures_leave_gaps():
    heart = phantom()
    measures, deformation = analysed(heart.series, heart.truth)[0].measures, wall_strain(heart.series, heart.truth)
    regions = {
        name: {way: dict.fromkeys(own) for way, own in ways.items()} for name, ways in measures["regions"].items()
    }
    regions["segment_07"] = measures["regions"]["segment_07"]
    withheld = {name: None if isinstance(own, float) else own for name, own in measures.items()} | {"regions": regions}
    curves = curves_of(deformation, heart.series.times_s)
    curves = [attrs.evolve(c, engineering=c.engineering * (1 if c.direction == "radial" else np.nan)) for c in curves]
    (section,) = Report("main", heart.series, deformation, []).sections(curves, withheld, np.zeros((0, 3)))
    disc = next(item for item in section.items[0].panels["Radial"] if isinstance(item, Bullseye))
    assert [name for name, value in disc.values.items() if np.isfinite(value)] == ["7 mid anterior"]
    assert not re.search(r"\b(nan|None)\b", regcore.render_page("a", [section]).partition("</main>")[0])
    assert "withheld" in section.items[0].panels["Circumferential"][0]
    assert not any("strain" in own.scale.label for own in section.items[0].views[0].maps)


@pytest.mark.parametrize("view", ["stack", "short-axis", "four-chamber"])
def test_a_stacks_longitudinal_strain_is_null_with_the_reason(view):
    heart = phantom(view=view)
    findings, _ = analysed(heart.series, heart.truth, drawn=True)
    (viewer,) = findings.sections[0].items
    assert ("Longitudinal" in viewer.panels) == (view == "four-chamber")
    assert any("reliability" in name for name in findings.headline) == (view == "stack")
    assert any("longitudinal" in name for name in [*findings.regional, *findings.curves]) == (view == "four-chamber")
    if view == "stack":
        assert np.isnan(findings.measures["peak_longitudinal_engineering_strain_percent"])
        assert not np.nan_to_num(findings.maps["end_systolic_longitudinal_engineering_strain_percent"]).any()
    for table, column in (("peaks", "peak_engineering_strain_percent"), ("strain", "engineering_strain_percent")):
        for direction, caution, value in zip(
            *map(findings.tables[table].get, ("direction", "caution", column)), strict=True
        ):
            assert np.isnan(value) == ("not measured" in caution) == (view == "stack" and direction == "longitudinal")


def test_without_labels_it_shows_the_tracking_and_says_that_strain_needs_them():
    heart = phantom(view="short-axis")
    findings, notes = analysed(attrs.evolve(heart.series, labels=None), heart.truth)
    assert "strain needs labels" in notes
    assert findings.measures["largest_motion_mm"] > 5
    assert not findings.tables
    assert flagged(findings) == {"ventricle_found"}


def test_labels_added_to_a_result_give_tidy_tables(tmp_path):
    heart = phantom(view="short-axis")
    bare = attrs.evolve(heart.series, labels=None)
    regcore.run("cine", bare, out=tmp_path / "result", overrides={"stages.track.steps": 5})
    result = regcore.analyze(tmp_path / "result", labels=heart.series.labels.values)
    with (result.folder / "tables" / "strain.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["region"], row["direction"], row["frame"]) for row in rows}) == len(rows) == 11 * 2 * 8
    own = [row for row in rows if (row["region"], row["direction"]) == ("global", "circumferential")]
    peak = result.measures["peak_circumferential_engineering_strain_percent"]
    assert min(float(row["engineering_strain_percent"]) for row in own) == pytest.approx(peak)
    assert not any("needs labels" in note for note in result.summary["notes"])
