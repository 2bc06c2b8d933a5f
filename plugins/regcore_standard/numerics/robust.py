"""Costs that grow more slowly than a square, so that outliers pull less."""

from collections.abc import Callable

from torch import Tensor


def pseudo_huber(squares: Tensor, delta: float, mean: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """√(d² + δ²) − δ of squared distances d² (Charbonnier et al. 1994): d² / 2δ well below δ, and d well above.

    Args:
        squares: d², of any shape.
        delta: δ, in the unit of d. Times 2δ, the result is on the scale of the squares.
        mean: Averages the costs, before δ is taken off so as to spare a pass over them. Without it, each is returned.

    Examples:
        >>> import torch
        >>> pseudo_huber(torch.tensor([0.0, 16.0]), delta=3.0)
        tensor([0., 2.])
    """
    roots = (squares + delta**2).sqrt()
    return (roots if mean is None else mean(roots)) - delta
