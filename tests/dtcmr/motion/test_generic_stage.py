"""Any loss and regularizer reach `dtcmr` through an `optimiser` stage after the Gauss–Newton solver."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from regcore import jacobians, load_spec, move_points, register
from regcore_dtcmr.simulator.case import simulate

MANUAL = (Path(__file__).parents[3] / "docs/concepts/diffusion.md").read_text(encoding="utf-8")
SPEC = tomllib.loads(MANUAL.split("```toml\n")[1].split("```")[0])
REFINE = "stages.slices.stages.refine"
UNFINISHED = {"stages.slices.stages.groupwise.steps": [1, 0, 0, 0]}


@pytest.fixture(scope="module")
def case():
    return simulate(40, shape=(48, 48), frames=7, protocol="steam", snr=25, motion=2.0, corrupted=0)


def fitted(case, **overrides):
    """The wall's motion error in mm, and the spread of the local change of area."""
    series, wall = case.series(), case.labels == 2
    transform, frames = register(load_spec(SPEC, overrides), series).transform, np.arange(len(series))
    points = series.grid.points()[wall]
    misses = move_points(transform, points, frames) - points - case.displacement_ras_mm[:, wall]
    return np.linalg.norm(misses, axis=-1).mean(), np.linalg.det(jacobians(transform, points, frames)).std()


def test_the_manuals_stage_finishes_what_the_solver_left_and_its_terms_count(case):
    left, _ = fitted(case, **UNFINISHED, **{REFINE: False})
    error, spread = fitted(case, **UNFINISHED)
    other_loss, _ = fitted(case, **UNFINISHED, **{f"{REFINE}.loss": "nmi"})
    _, stiff = fitted(case, **UNFINISHED, **{f"{REFINE}.regularizers.bending.weight": 1000})
    assert max(error, other_loss) < 0.8 * left
    assert abs(error - other_loss) > 0.01
    assert spread > 1.3 * stiff
