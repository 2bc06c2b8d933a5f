import csv
import subprocess
import sys

import attrs
import numpy as np
import pytest

import regcore
from regcore import Film
from regcore.testing import check_analysis
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.panels import panels_of
from regcore_cine.analysis.strain import Strain
from regcore_heart.wall.geometry import unit, values_at
from tests.cine.analysis.hearts import analysed, flagged, phantom, stored_as


def test_it_conforms():
    check_analysis(Strain())


@pytest.mark.parametrize("flips", [(), (2,)])
def test_slices_are_shown_as_the_bullseye_is(flips):
    heart = phantom()
    deformation = wall_strain(stored_as(heart.series, (1, 0, 2), flips), heart.truth)
    mid = panels_of(deformation)[1]
    anterior, septum = (mid.project(deformation.wall.points[deformation.segments == n]).mean(axis=0) for n in (7, 14))
    middle = mid.project(deformation.wall.points.mean(axis=0))
    assert anterior[1] < middle[1] - 0.15
    assert septum[0] < middle[0] - 0.1


def test_contours_lie_on_the_true_wall_where_it_crosses_each_panel():
    heart = phantom()
    deformation, systole = wall_strain(heart.series, heart.truth), heart.end_systole
    cavity = heart.labels_in(systole) == heart.series.labels.names["cavity"]
    for panel in panels_of(deformation)[:3]:
        inner = panel.contours(deformation.beat.outlines[systole], deformation.wall)[0]
        outwards = unit(inner - inner.mean(axis=0))
        assert values_at(cavity, heart.series.grid, inner - 2 * outwards).min() > 0.5
        assert values_at(cavity, heart.series.grid, inner + 2 * outwards).max() < 0.5


@pytest.mark.parametrize("view", ["stack", "short-axis", "four-chamber"])
def test_a_stacks_longitudinal_strain_is_null_with_the_reason(view):
    heart = phantom(view=view)
    findings, _ = analysed(heart.series, heart.truth, drawn=True)
    items = [item for section in findings.sections for item in section.items]
    (film,) = (item for item in items if isinstance(item, Film))
    assert len({picture.data for picture in film.pictures}) == len(heart.series)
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


def test_importing_the_analysis_does_not_load_matplotlib():
    code = "import sys, regcore_cine.analysis.strain; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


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
