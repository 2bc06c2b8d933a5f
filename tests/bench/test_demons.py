import sys
from importlib.util import find_spec

import numpy as np
import pytest

from regcore import Context, InputError, move_points
from regcore.testing import check_solver
from regcore_bench.peers.demons import Demons
from tests.elastix.test_solver import blobs, inner_points
from tests.grids import oblique_grid

needs_simpleitk = pytest.mark.skipif(not find_spec("SimpleITK"), reason="needs the extra demons")


@needs_simpleitk
@pytest.mark.parametrize(("shape", "left_handed"), [((28, 32, 12), True), ((40, 1, 20), False)])
def test_it_finds_a_shift_on_an_oblique_grid(shape, left_handed):
    grid = oblique_grid(shape, left_handed=left_handed)
    shift = np.array([2.0, -1.5, 1.0])[: grid.ndim]
    transform = Demons().solve(blobs([grid] * 2, [0 * shift, shift]), None, Context())
    points = grid.centre + inner_points(grid) @ grid.basis
    moves = (move_points(transform, points, [1])[0] - points) @ grid.basis.T
    assert np.linalg.norm(moves.mean(axis=0) - shift) < 0.5


@needs_simpleitk
def test_it_conforms():
    check_solver(Demons(iterations=(5,)), blobs([oblique_grid((28, 32, 1))] * 2, [(0, 0), (2, 0)]))


def test_a_missing_extra_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    with pytest.raises(InputError, match=r'pip install "\.\[demons\]"'):
        Demons().check(blobs([oblique_grid()] * 2, [0, 1]))
