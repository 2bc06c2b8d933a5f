import io

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image

from regcore_standard.plotting import ColourScale, Lines, Window, grey, outline, tile, with_colour_bars
from tests.grids import oblique_grid


def test_a_slices_window_has_square_pixels_and_projects_them_back():
    grid = oblique_grid((20, 30, 1), (3.0, 1.0, 8.0), True)
    window = Window.of_slice(grid)
    points = window.points(60)
    assert points.shape == (30, 60, 3)
    np.testing.assert_allclose(grid.to_index(points[4, 7]), (2, 4, 0), atol=1e-9)
    np.testing.assert_allclose(window.project(points[4, 7]), (7.5 / 60, 4.5 / 30))


def test_an_outline_is_drawn_on_its_masks_edge():
    mask = np.zeros((10, 20), bool)
    mask[2:6, 5:17] = True
    drawn = tile(np.zeros(mask.shape, np.uint8), (200, 100), [Lines(outline(mask), "red", 2)])
    rows, columns = np.nonzero(drawn[..., 0] > 100)
    np.testing.assert_allclose([rows.min(), rows.max(), columns.min(), columns.max()], [19, 60, 49, 170], atol=1)
    assert not drawn[40, 100].any()


def test_nan_leaves_a_gap_in_a_line():
    path = np.array([[0, 0.5], [0.3, 0.5], [np.nan, np.nan], [0.7, 0.5], [1, 0.5]])
    row = tile(np.zeros((4, 4), np.uint8), (100, 100), [Lines([path], "white", 3)])[50, :, 0]
    assert (row[10], row[50], row[90]) == (255, 0, 255)


def test_a_map_keeps_its_pixels_above_a_bar_whose_label_stays_text():
    scale = ColourScale(-1, 1, r"$\nonsense$")
    pixels = scale.over(grey(np.full((40, 60), 5.0), (0, 10)), np.tile([np.nan, 9.0], (40, 30)))
    assert pixels[0, :2].tolist() == [[127] * 3, scale.colours(1).tolist()]
    page = np.asarray(Image.open(io.BytesIO(with_colour_bars([(pixels, scale)]).data)))
    np.testing.assert_array_equal(page[:40, 4:64, :3], pixels)


def test_a_map_and_its_bar_grow_with_a_figure_that_is_saved_for_print():
    scale = ColourScale(0, 3, "speed", "viridis")
    pixels = np.random.default_rng(0).integers(0, 255, (40, 200, 3), np.uint8)
    figure, buffer = with_colour_bars([(pixels, scale)]).figure, io.BytesIO()
    figure.savefig(buffer, format="png", dpi=300)
    page = np.asarray(Image.open(buffer))[1::3, 1::3, :3]
    np.testing.assert_array_equal(page[:40, 4:204], pixels)
    places = {text.get_text(): text.get_window_extent().intervalx.mean() for text in figure.texts}
    assert list(places) == ["0", "1.5", "3", "speed"]
    for value in (0.3, 1.5, 2.7):
        column = int(np.interp(value, (0, 3), (places["0"], places["3"])))
        np.testing.assert_allclose(page[48, column], scale.colours(value), atol=4)


@pytest.mark.parametrize("name", ["RdBu_r", "viridis", "magma"])
def test_colours_are_matplotlibs(name):
    shares = np.linspace(0, 1, 256)
    expected = colormaps[name](shares, bytes=True)[:, :3]
    np.testing.assert_allclose(ColourScale(2, 6, colour_map=name).colours(2 + 4 * shares), expected, atol=8)
