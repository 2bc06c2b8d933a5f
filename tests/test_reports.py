"""Whole runs, and their reports in a real browser."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import regcore
from regcore_standard.viewer import document_of, page_of, stored_document

RUNS = """
import sys, numpy as np, regcore
from regcore_cine.analysis import strain
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_dtcmr.simulator.case import simulate

# The page shows any interval, whichever motions are given one.
ends = {"interval_low_peak_engineering_strain_percent": -31.5, "interval_high_peak_engineering_strain_percent": -2.5}
strain.intervals_of = lambda *_: {("segment_13", "circumferential"): ends}
heart = Ventricle(shape=(56, 52, 13), spacing_mm=(2.0, 2.2, 8.0), frames=8).make()
regcore.run("cine", heart.series, out="subject 7", overrides={"stages.track.steps": 3, "segmenter": False})
case = simulate(41, shape=(48, 48), frames=28, protocol="steam", corrupted=0).series(labelled=True)
regcore.run("dtcmr-rigid", case, out="diffusion", overrides={"analyses.diffusion": {"reject": [4], "resamples": 5}})
x, y = np.indices((64, 64))
discs = [100.0 * (np.hypot(x - centre, y - 32) < 10)[..., None] for centre in (24, 40)]
series = regcore.Series.on_grid(discs, regcore.Grid((64, 64), np.eye(4)))
regcore.run("pair", series, out="pair", overrides={"stages.deform": False, "stages.affine": False})
print("matplotlib" in sys.modules)
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    done = subprocess.run([sys.executable, "-c", RUNS], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (folder / "printed").write_text(done.stdout)
    return folder


def test_no_run_imports_matplotlib(runs):
    assert (runs / "printed").read_text() == "False\n"


def test_a_cines_first_screen_and_a_segment(runs, open_report):
    result = regcore.Result(runs / "subject 7")
    report, measures = open_report(result.folder / "report.html"), result.measures
    assert report.text("h1") == "subject 7" and "Not corrected" in report.text(".heading")
    name = "peak_circumferential_engineering_strain_percent"
    assert report.text(f"[data-measure={name}]").split("\n")[:2] == [
        "GCS",
        f"{regcore.readable(measures[name], name)} %",
    ]
    for selector in (".checks", ".measures", ".single", ".key", ".bullseye svg", ".chart canvas"):
        box = report.page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] <= 768, selector
    assert report.text(".discs option:checked, .discs select").startswith("Peak systolic strain")
    report.page.get_by_role("cell", name="13 apical anterior").first.click()
    row = measures["regions"]["segment_13"]["circumferential"]
    peak, low, high = (row[f"{end}peak_engineering_strain_percent"] for end in ("", "interval_low_", "interval_high_"))
    assert (
        report.text(".reading")
        == f"13 apical anterior: {peak:.1f}\n90% interval {low:.1f} to {high:.1f}, by simulation"
    )
    assert "calibrated on simulated motion" in report.text(".panel caption")
    cavity = np.argwhere(result.series.mask("cavity")[..., report.state["slice"]])
    (line,) = report.ask("viewer.outlines('Counted')")["endocardium"]
    np.testing.assert_array_equal([np.min(line, 0), np.max(line, 0)], [cavity.min(0) - 0.5, cavity.max(0) + 0.5])


def test_the_page_names_the_figures_that_are_saved_and_says_who_corrected_it(runs, open_report, tmp_path):
    folder = shutil.copytree(runs / "diffusion", tmp_path / "renamed")
    result = regcore.analyze(folder, overrides={"analyses.diffusion.keep": [3]})
    report = open_report(folder / "report.html")
    assert (report.text("h1"), report.text(".corrected")) == (
        "renamed",
        "Corrected by a person: keep",
    )
    names = report.page.locator(".names li").all_inner_texts()
    assert [name for name in names if not name.endswith("film")] == list(result.figures())
    assert not any(name.endswith("-2") for name in names)


def test_diffusion_shows_each_frame_and_the_helix_by_segment_and_layer(runs, open_report):
    result = regcore.Result(runs / "diffusion")
    report, compact = open_report(result.folder / "report.html"), result.tables["segments_compact"]
    cells = report.page.locator(".panel tr", has_text="9 mid inferoseptal").first.locator("td").all_inner_texts()
    row = compact["region"].index("segment_9")
    angles = [compact[f"{layer}_helix_deg"][row] for layer in ("endocardial", "middle", "epicardial")]
    assert [float(cell.split()[0]) for cell in cells[1:4]] == [round(angle) for angle in angles]
    assert angles[0] > 0 > angles[2]
    report.click("All frames")
    labels = report.page.locator(".of-frames .bottom").all_inner_texts()
    assert [int(label.split("b = ")[1].split(",")[0]) for label in labels] == np.rint(
        result.series.facts["bvalue"]
    ).tolist()
    kept = result.tables["frames"]["kept"]
    assert [not label.endswith("rejected") for label in labels] == kept and not kept[4]
    assert report.page.locator(".of-frames .marked").count() == kept.count(False)


def test_a_pair_blends_before_and_after(runs, open_report):
    report, places = open_report(runs / "pair/report.html"), [(20, 32), (44, 32)]
    np.testing.assert_allclose(report.colours_at(*places), [(255, 255, 255), (0, 0, 0)], atol=20)
    report.click("Before")
    np.testing.assert_allclose(report.colours_at(*places), [(255, 0, 255), (0, 255, 0)], atol=20)
    report.page.get_by_label("blend").fill("0.5")
    np.testing.assert_allclose(report.colours_at(*places), [(255, 128, 255), (0, 128, 0)], atol=20)


def test_the_stored_document_is_the_one_that_is_built_again(runs):
    result = regcore.Result(runs / "pair")
    assert page_of(stored_document(result.folder)) == (result.folder / "report.html").read_text("utf-8")
    assert stored_document(result.folder) == document_of(result)


@pytest.mark.parametrize("name", ["corrected", "study", "wall-found"])
def test_a_released_result_gets_the_viewer(released, name, open_report, tmp_path):
    assert stored_document(released / name) is None
    (tmp_path / "new.html").write_text(page_of(document_of(regcore.Result(released / name))), "utf-8")
    report = open_report(tmp_path / "new.html")
    assert report.ask("viewer.view.outlines.length") > 0
    assert report.page.locator(".corrected").count() == (name == "corrected")
