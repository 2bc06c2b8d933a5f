import pytest
import torch

from regcore_standard.minimisers.lbfgs import LBFGS


def test_it_finds_the_bottom_of_rosenbrocks_valley():
    x, y = (torch.tensor(start, dtype=torch.float64, requires_grad=True) for start in (-1.2, 1.0))
    values = list(LBFGS().steps(lambda: 1 + (1 - x) ** 2 + 100 * (y - x * x) ** 2, [x, y], 1000, 0.1))
    assert [x.item(), y.item()] == pytest.approx([1, 1], abs=0.01)
    assert values == sorted(values, reverse=True) and len(values) < 1000


def test_it_backs_away_from_where_the_objective_is_not_finite():
    x = torch.tensor(1.0, requires_grad=True)
    list(LBFGS().steps(lambda: 4 * x - x.log(), [x], 50, step_size=5.0))
    assert x.item() == pytest.approx(0.25, abs=0.01)
