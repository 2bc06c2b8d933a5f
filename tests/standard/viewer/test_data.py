"""What goes into a page, and into a paper."""

import io
import json
import re
from importlib.resources import files
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from skimage.measure import points_in_poly

from regcore import Grid, Section, figures_of, render_page, save_figures
from regcore_standard.viewer import View, mask_paths
from regcore_standard.viewer.encoding import view_json
from regcore_standard.viewer.page import CHART_LIBRARY
from tests.standard.viewer import scene


@given(arrays(bool, (6, 5)))
def test_a_masks_lines_enclose_its_voxels_and_no_others(mask):
    path = mask_paths({(0, 0): mask}, corner=(3, 7)).get((0, 0), np.empty((0, 2)))
    lines = [line[np.isfinite(line[:, 0])] for line in np.split(path, np.flatnonzero(np.isnan(path[:, 0])))]
    voxels = np.argwhere(np.ones_like(mask)) + np.array([3, 7])
    crossings = sum((points_in_poly(voxels, line).astype(int) for line in lines if len(line)), np.zeros(mask.size))
    np.testing.assert_array_equal(crossings % 2, mask.ravel())


@pytest.mark.parametrize(("most_bytes", "step"), [(1_000_000, 1), (60_000, 2)])
def test_images_fit_their_room_with_every_slice_and_frame(most_bytes, step):
    frames = np.random.default_rng(0).random((6, 64, 64, 12))
    view = View(title="a", grid=Grid((64, 64, 12), np.diag([1, 1, 5, 1])), images={"a": frames}, most_bytes=most_bytes)
    found = view_json(view)
    assert 0.75 * sum(map(len, found["images"][0]["sheets"])) <= most_bytes
    assert (found["step"], len(found["slices"]), len(found["times"])) == (step, 12, 6)


def test_a_page_carries_only_the_scripts_that_it_needs():
    with_charts, images, text = (
        render_page("a", [Section("A", [item])]) for item in (scene.viewer(), type(scene.viewer())([scene.view()]), "a")
    )
    assert ['id="chart-library"' in page for page in (with_charts, images, text)] == [True, False, False]
    assert "importmap" in images and "importmap" not in text


def test_the_chart_library_is_the_version_whose_types_are_checked():
    package, path = CHART_LIBRARY
    shipped = re.search(r"Chart\.js v(\S+)", (files(package) / path).read_text("utf-8"))[1]
    assert (
        shipped == json.loads((Path(__file__).parents[3] / "package.json").read_text())["devDependencies"]["chart.js"]
    )


def test_figures_say_what_they_are_and_keep_their_lines_as_vectors(tmp_path):
    names = {path.name for path in save_figures([Section("A", [scene.viewer()])], tmp_path, ["svg"])}
    stems = ("block-start", "block-late", "block-maps", "bullseye-height", "heights")
    assert names == {"block-film.gif", *(f"{stem}.svg" for stem in stems)}
    assert (tmp_path / "block-late.svg").read_text("utf-8").count("stroke: #ff0000") == scene.SLICES


@pytest.mark.parametrize("axes", [[(1, 0, 0), (0, -1, 0)], [(0, 1, 0), (-1, 0, 0)]])
def test_in_a_figure_the_outline_lies_round_its_pixels_however_the_view_is_turned(axes):
    def drawn(**changes):
        viewer, buffer = scene.viewer(axes=np.array(axes), slices={1: ""}, **changes), io.BytesIO()
        figures_of([Section("A", [viewer])])["block-late"].savefig(buffer, dpi=300, facecolor="black")
        return np.asarray(Image.open(buffer).convert("RGB"), int)

    thin = [attrs.evolve(own, width_px=0.6) for own in scene.view().outlines]
    bright, red = np.argwhere(drawn(outlines=[])[..., 1] > 127), np.argwhere(drawn(outlines=thin) @ (1, -1, 0) > 80)
    np.testing.assert_allclose([bright.min(axis=0), bright.max(axis=0)], [red.min(axis=0), red.max(axis=0)], atol=2)
    assert (np.ptp(red[:, 0]) > np.ptp(red[:, 1])) == (axes[0][0] == 1)  # the block is 8 mm by 9
