import sys
from importlib.util import find_spec

import numpy as np
import pytest

from regcore import Context, InputError, move_points
from regcore.testing import check_solver
from regcore_bench.peers.syn import SyN
from tests.elastix.test_solver import blobs, inner_points
from tests.grids import oblique_grid


@pytest.mark.skipif(not find_spec("ants"), reason="needs the extra ants")
@pytest.mark.parametrize(("shape", "affine"), [((28, 32, 12), False), ((40, 1, 20), True)])
def test_fields_move_points_as_ants_does(tmp_path, monkeypatch, shape, affine):
    import ants
    import pandas

    grid = oblique_grid(shape, left_handed=True)
    shift = np.array([2.0, -1.5, 1.0])[: grid.ndim]
    series = blobs([grid] * 2, [0 * shift, shift])
    solver = SyN(affine=affine, metric="meansquares", iterations=(10, 5))
    files = solver.register(series, 1, 0, tmp_path)
    monkeypatch.setattr("regcore_bench.peers.syn.SyN.register", lambda *given: files)
    local = inner_points(grid)
    moved = move_points(solver.solve(series, None, Context()), grid.centre + local @ grid.basis, [1])[0]
    moved = (moved - grid.centre) @ grid.basis.T
    theirs = ants.apply_transforms_to_points(
        grid.ndim, pandas.DataFrame(local, columns=list("xyz")[: grid.ndim]), files
    )
    assert np.abs(moved - theirs.to_numpy()).max() < 0.15  # ANTs interpolates its field linearly
    assert np.linalg.norm((moved - local).mean(axis=0) - shift) < 0.5 * np.linalg.norm(shift)


@pytest.mark.skipif(not find_spec("ants"), reason="needs the extra ants")
def test_it_conforms():
    check_solver(SyN(iterations=(5,)), blobs([oblique_grid((28, 32, 1))] * 2, [(0, 0), (2, 0)]))


def test_a_missing_extra_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "ants", None)
    with pytest.raises(InputError, match=r'pip install "\.\[ants\]"'):
        SyN().check(blobs([oblique_grid()] * 2, [0, 1]))
