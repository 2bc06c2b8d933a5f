from torch import Tensor

from regcore import component, option


@component
class Tukey:
    """Tukey's biweight: half the squared difference near zero, and constant past the cutoff."""

    cutoff: float = option(default=0.5, above=0, help="Larger differences in scaled intensity exert no pull.")

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        inlier = (1 - ((moved - fixed) / self.cutoff) ** 2).clamp(min=0)
        return self.cutoff**2 / 6 * (1 - inlier**3).mean()
