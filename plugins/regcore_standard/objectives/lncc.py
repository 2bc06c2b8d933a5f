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

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        fixed, moved = (patches - patches.mean(dim=-1, keepdim=True) for patches in (fixed, moved))
        first, second = (patches.square().mean(dim=-1) + self.noise**2 for patches in (fixed, moved))
        return 1 - ((fixed * moved).mean(dim=-1) * (first * second).rsqrt()).mean()
