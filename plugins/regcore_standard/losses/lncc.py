"""Local normalised cross-correlation, which ignores changes of brightness and contrast from place to place."""

from torch import Tensor

from regcore import component, option


@component
class LNCC:
    """1 − the mean over patches of their correlation."""

    window: int = option(default=3, at_least=2, at_most=15, help="The side of a patch, in samples.")
    noise: float = option(
        default=0.02, above=0, help="Patches whose intensities, in [0, 1], vary by less than this count for little."
    )
    squared: bool = option(
        default=True, help="Square each correlation, so that an edge also matches one that is dark where it is bright."
    )

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        fixed, moved = (patches - patches.mean(dim=-1, keepdim=True) for patches in (fixed, moved))
        first, second = (patches.square().mean(dim=-1) + self.noise**2 for patches in (fixed, moved))
        correlation = (fixed * moved).mean(dim=-1) * (first * second).rsqrt()
        return 1 - (correlation.square() if self.squared else correlation).mean()
