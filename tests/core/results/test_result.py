"""What a result holds, for a paper and in a notebook."""

import gzip
import math
import shutil

import matplotlib
import nibabel
import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

import regcore
from regcore import InputError
from regcore.cli import execute
from regcore.results import storage
from regcore.results.report import readable, title_of
from regcore.testing import example_series
from tests.core.toys import SPEC, write_case

TEXT = r"=$\frac{<b>$"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    spec = SPEC | {"methods": "Frames were stretched."}
    overrides = {"analyses.toy-drawn.text": TEXT, "analyses.toy-count.text": TEXT, "stages.toy.steps": 4}
    return regcore.run(spec, write_case(folder)[0], out=folder / "a", overrides=overrides)


def test_tables_come_back_as_typed_columns(result):
    tables = result.tables
    assert tables["count"] == {"text": [TEXT], "count": [0]}
    assert tables["regional"] == {
        "region": ["left", "right"],
        "measure": ["size_mm"] * 2,
        "value": pytest.approx([1.5, math.nan], nan_ok=True),
    }
    assert tables["curves"]["value"] == [percent / 100 for percent in tables["curves"]["cycle_percent"]]


def test_the_methods_paragraph_tells_what_was_run(result):
    methods = result.summary["methods"]
    assert f"regcore {result.summary['versions']['regcore-imaging']}" in methods
    assert methods.endswith("stretched. This run departs from that method in stages.toy.steps. Ramps were drawn.")
    assert methods in (result.folder / "report.html").read_text("utf-8")
    assert result.summary["meanings"] == {"share_percent": "A share."}


def test_it_shows_itself_in_a_notebook(result):
    page = result._repr_html_()
    assert "<td>59.0</td>" in page and "data:image/jpeg" in page
    assert "&lt;b&gt;" in page and "<b>" not in page
    figures = result.figures()
    assert list(figures) == ["ramp", "views", "views-2", "loss-of-stage-toy"]
    assert [text.get_text() for text in figures["ramp"].legends[0].get_texts()] == [TEXT, "_b"]
    assert figures["ramp"]._repr_png_().startswith(b"\x89PNG")


def test_figures_are_saved_in_each_format_and_the_film_as_gif(result, tmp_path):
    assert execute(["figures", str(result.folder), "--out", str(tmp_path)]) == 0
    stems = ("ramp", "views", "views-2", "loss-of-stage-toy")
    expected = {f"{stem}.{ending}" for stem in stems for ending in ("svg", "pdf", "png")} | {"views-film.gif"}
    assert {path.name for path in tmp_path.iterdir()} == expected
    assert r"=$\frac{&lt;b&gt;$</text>" in (tmp_path / "ramp.svg").read_text("utf-8")
    assert (tmp_path / "ramp.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(tmp_path / "views-film.gif") as film, Image.open(tmp_path / "views-2.png") as tile:
        assert film.n_frames == 3
        assert (tile.size, tile.getpixel((5, 5))[0]) == ((90, 60), 80)
    with pytest.raises(InputError, match="did you mean 'pdf'"):
        result.save_figures(formats="SVG, .pfd")


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        (59.0432, "share_percent", "59.0"),
        (-0.04, "share (%)", "0.0"),
        (143.27, "mass_g", "143"),
        (33.33, "interval_ms", "33"),
        (-0.7712, "rate_per_s", "-0.77"),
        (1.0234e-3, "diffusivity_mm2_s", "0.00102"),
        (0.86912, "dice", "0.869"),
        (12.0, "frames", "12"),
        (math.nan, "mass_g", "–"),
    ],
)
def test_numbers_have_no_more_digits_than_are_known(value, name, text):
    assert readable(value, name) == text


@given(st.floats(-1e9, 1e9))
def test_a_readable_number_is_good_to_three_digits(value):
    assert float(readable(value)) == pytest.approx(value, rel=5.1e-3)


def test_a_users_matplotlib_settings_change_no_figure(case, tmp_path):
    def drawn(out):
        result = regcore.run(SPEC, case[0], out=out, overrides={"analyses.toy-drawn.text": "a"})
        files = [out / "report.html", *result.save_figures(formats=["png"])]
        return [file.read_bytes() for file in files], result.figures()["ramp"]._repr_png_()

    own = {"image.origin": "lower", "font.size": 20, "savefig.bbox": "tight", "savefig.facecolor": "red"}
    with matplotlib.rc_context(own | {"image.cmap": "hot", "lines.linewidth": 9, "figure.facecolor": "blue"}):
        styled = drawn(tmp_path / "styled/a")
        assert matplotlib.rcParams["font.size"] == 20
    assert styled == drawn(tmp_path / "plain/a")


def test_grids_are_known_without_the_frames(case, tmp_path):
    result = regcore.run(SPEC, case[0], out=tmp_path / "a", reference=2)
    (result.folder / "input/frames.nii.gz").unlink()
    assert (len(result.grids), result.reference) == (3, 2)
    assert result.grid.matches(example_series().grid)


def test_the_longest_unit_is_the_one_meant():
    names = ("torsion_deg_per_mm", "volume_ml_m2", "area_cm2", "slope_deg_per_percent")
    assert list(map(title_of, names)) == ["torsion (°/mm)", "volume (ml/m²)", "area (cm²)", "slope (°/%)"]


@pytest.mark.parametrize("weights", ["Doe.J.safetensors", "Doe.J"])
def test_no_part_of_a_path_reaches_a_result_which_runs_without_the_files(case, tmp_path, weights):
    folder = case[0].parent
    (folder / "Doe.J").mkdir()
    for name in ("Doe.J.safetensors", "Doe.J/unet.safetensors", "Doe.J/Doe.log"):
        (folder / name).write_bytes(b"weights")
    labels = shutil.copy(case[1], folder / "Doe.nii.gz")
    series = example_series().with_notes(f"A plugin names {labels} and {labels.name}.")
    out = tmp_path / "a"
    regcore.run(SPEC, series, labels=labels, out=out, overrides={"stages.toy.weights": folder / weights})
    shutil.rmtree(folder)
    regcore.analyze(out)
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert "Doe" not in path.name and b"Doe." not in content and b" Doe" not in content, path
    stored = regcore.load_spec(out / "spec.toml").stages["toy"].weights
    assert (stored if stored.is_file() else next(stored.iterdir())).read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("gain", "whole", "kind"), [(10, True, np.int16), (1, True, np.float32), (10, False, np.float32)]
)
def test_a_large_series_is_stored_as_exactly_as_its_input(tmp_path, monkeypatch, gain, whole, kind):
    monkeypatch.setattr(storage, "_LEAST_ROUNDED_VOXELS", 1000)
    series = example_series()
    series = series.with_frames(np.round(gain * series.stack(), 0 if whole else 2))
    result = regcore.run(SPEC, series, out=tmp_path / "a")
    assert nibabel.load(result.folder / "registered.nii.gz").get_data_dtype() == kind
    np.testing.assert_array_equal(result.series.stack(), series.stack())
    exact = regcore.warp(result.series, result.transform)
    np.testing.assert_allclose(result.registered, exact, atol=0.501 if kind == np.int16 else 1e-3)


def test_whole_numbers_past_sixteen_bits_are_stored_exactly(tmp_path):
    series = example_series()
    series = series.with_frames(np.round(500 * series.stack()))
    assert series.stack().max() > 2**15
    np.testing.assert_array_equal(regcore.run(SPEC, series, out=tmp_path / "a").series.stack(), series.stack())
