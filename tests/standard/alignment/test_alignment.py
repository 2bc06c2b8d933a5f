import numpy as np
import pytest

from regcore import Context, Domain, Grid, Registration, Series, warp
from regcore.testing import check_analysis
from regcore_standard.alignment import measuring
from regcore_standard.alignment.analysis import Alignment
from regcore_standard.models.affine import affine_from
from regcore_standard.models.bspline import spline_through
from regcore_standard.models.translation import translation_from
from regcore_standard.viewer import Tile
from tests.grids import oblique_grid, restored
from tests.standard.solvers.scenes import SLICE, VOLUME, moving_series, shifted


def analysed(series, transform):
    registration = Registration(series=series, transform=transform, registered=warp(series, transform))
    return Alignment().analyse(registration, Context())


def flagged(findings):
    return {check.name for check in findings.checks if not check.passed}


def along_first_axis(grid, displacement_mm):
    vectors = displacement_mm((grid.points() - grid.centre) @ grid.basis[0])[..., None] * grid.basis[0]
    return spline_through(grid, [vectors, vectors], 0)


def test_conforms():
    check_analysis(Alignment())


@pytest.mark.parametrize("grid", [oblique_grid(), oblique_grid(left_handed=True), SLICE, oblique_grid((1, 24, 20))])
def test_a_tenth_more_length_gives_the_same_volume_on_any_grid(grid):
    series = moving_series(grid, [np.copy])
    grown = np.diag([1.1, 1.1, 1.1, 1])
    grown[:3, 3] = -0.1 * grid.centre
    found = analysed(series, affine_from(Domain.of(series), [np.eye(4), grown]))
    np.testing.assert_allclose(found.maps["jacobian"], 1.1**grid.ndim, atol=1e-3)
    assert found.measures["folded_percent"] == 0


def test_slabs_join_without_a_seam(monkeypatch):
    grid = oblique_grid((25, 12, 8))
    series, field = moving_series(grid, [np.copy]), along_first_axis(grid, lambda x: 0.01 * x**2)
    monkeypatch.setattr(measuring, "_VOXELS_PER_SLAB", 300)
    expected = 1 + 0.02 * (grid.points() - grid.centre) @ grid.basis[0]
    np.testing.assert_allclose(measuring.volume_change(field, series, 1)[0][1:-1], expected[1:-1], atol=1e-3)


def test_a_fold_is_flagged_with_its_share():
    found = analysed(moving_series(SLICE, [np.copy]), along_first_axis(SLICE, lambda x: -1.5 * x.clip(-9, 9)))
    assert "folds" in flagged(found)
    assert found.measures["jacobian_min"] == pytest.approx(-0.5, abs=1e-3)
    x = (SLICE.points() - SLICE.centre) @ SLICE.basis[0]
    slopes = np.gradient(-1.5 * x.clip(-9, 9), SLICE.spacing[0], axis=0)
    assert found.measures["folded_percent"] == pytest.approx(100 * np.mean(slopes <= -1), abs=0.01)


@pytest.mark.parametrize(
    ("found_mm", "expected"),
    [(3.0, set()), (-3.0, {"likeness"}), (60.0, {"likeness", "overlap"}), (500.0, {"likeness", "overlap"})],
)
def test_only_a_wrong_result_is_flagged(found_mm, expected):
    series = moving_series(SLICE, [shifted(SLICE, 3.0, 0)], contrast=np.negative)
    found = analysed(series, translation_from(Domain.of(series), np.outer([0, found_mm], SLICE.basis[0])))
    assert flagged(found) == expected


def test_a_series_is_judged_by_its_worst_frame():
    series = moving_series(VOLUME, [np.copy, shifted(VOLUME, 3.0, 0, 0), np.copy])
    found = analysed(series, translation_from(Domain.of(series), np.zeros((4, 3))))
    table = found.tables["alignment"]
    assert table["frame"] == [1, 2, 3]
    assert found.measures["nmi_after"] == table["nmi_after"][1] < 1.5 < table["nmi_after"][0]
    assert found.maps["jacobian"].shape == (*VOLUME.shape, 3)


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), []), ((1, 0, 2), [0]), ((2, 1, 0), [0, 1, 2])])
def test_the_patients_right_front_is_drawn_top_left_however_it_is_stored(order, flips):
    image = np.zeros((20, 20, 1))
    image[10:, 10:] = 1
    image, grid = restored(image, Grid(image.shape, np.eye(4)), order, flips)
    series = Series.on_grid([image, image], grid)
    (view,) = analysed(series, translation_from(Domain.of(series), np.zeros((2, 3)))).sections[0].items[0].views
    assert Tile(view, 0, 0).pixels()[5::10, 5::10, 0].tolist() == [[255, 0], [0, 0]]
