import attrs
import numpy as np
import pytest

from regcore import Context, Grid, Series
from regcore.testing import check_segmenter
from regcore_dtcmr.segmentation.checks import CERTAINTY, SURE
from regcore_dtcmr.segmentation.segmenter import DiffusionUNet
from regcore_dtcmr.simulator.case import simulate
from tests.grids import restored


def still(seed, **options):
    """The simulator paints its own anatomy, so the network has learnt from none of these."""
    return simulate(seed, frames=14, motion=0, corrupted=0, **options)


def found(series):
    return DiffusionUNet().segment(series, Context())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_it_conforms():
    check_segmenter(DiffusionUNet())
    check_segmenter(DiffusionUNet(), still(0).series())


@pytest.mark.parametrize("protocol", ["steam", "spin-echo"])
@pytest.mark.parametrize("seed", range(3))
def test_wall_and_right_ventricle_are_found(seed, protocol):
    case = still(seed, protocol=protocol)
    seen = found(case.series())
    assert dice(seen.values[0] == seen.names["wall"], case.labels == 2) > 0.85
    assert dice(seen.values[0] == seen.names["right_ventricle"], case.labels == 1) > 0.7
    assert seen.facts[CERTAINTY].min() > SURE


@pytest.mark.parametrize("stated", [0.7, 1.4])
def test_neither_gradients_nor_the_true_pixel_size_nor_a_grey_scale_are_needed(stated):
    case = still(3, protocol="steam")
    grid = Grid(case.labels.shape, case.affine * [stated, stated, 1, 1])
    assert dice(found(Series.on_grid(case.frames * 1e-4, grid)).values[0] == 2, case.labels == 2) > 0.85


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), ()), ((2, 0, 1), (1,)), ((1, 2, 0), (0, 2))])
def test_each_slice_is_searched_by_itself_however_the_stack_is_stored(order, flips):
    first, second = (still(seed, pixel_mm=2.8, protocol="steam") for seed in (4, 5))
    frames = np.concatenate([first.frames, 0 * first.frames, second.frames], axis=-1)
    labels = np.concatenate([first.labels, 0 * first.labels, second.labels], axis=-1)
    grid = Grid(labels.shape, first.affine)
    stored, turned = restored(np.moveaxis(frames, 0, -1), grid, order, flips)
    seen = found(Series.on_grid(np.moveaxis(stored, -1, 0), turned))
    assert dice(seen.values[0] == 2, restored(labels, grid, order, flips)[0] == 2) > 0.85
    assert (seen.facts[CERTAINTY][0] > 0).tolist() == [True, False, True]


@pytest.mark.parametrize("content", ["nothing", "noise", "organs"])
def test_no_wall_is_found_where_there_is_no_heart(content):
    case, context = still(6), Context()
    frames = {
        "nothing": 0 * case.frames,
        "noise": np.random.default_rng(0).rayleigh(size=case.frames.shape),
        "organs": np.where(case.labels > 0, case.frames[:, case.labels == 0].mean(), case.frames),
    }[content]
    assert DiffusionUNet().segment(attrs.evolve(case.series(), frames=frames), context) is None
    assert "No left ventricular wall was found" in context.notes[0]
