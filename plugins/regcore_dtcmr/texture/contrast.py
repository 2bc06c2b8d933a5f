"""The preprocessor that gives every frame the reference frame's contrast."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from regcore import Context, Series, component, option
from regcore_dtcmr.simulator.training_cases import training_cases
from regcore_dtcmr.texture import PAPER
from regcore_dtcmr.texture.images import brightness, compress, is_blank, warp
from regcore_dtcmr.texture.pairs import split
from regcore_dtcmr.texture.perceptual import PerceptualLoss, download_vgg
from regcore_dtcmr.texture.planes import FRAMES_PER_BATCH, Planes
from regcore_dtcmr.texture.splines import basis_of, flow
from regcore_dtcmr.texture.unet import Shipped, VelocityNetwork
from regcore_dtcmr.texture.vae import ContrastVAE, levels
from regcore_standard.learning.loop import learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import learning_in_words, trained

# VGG costs more than the whole VAE, so it sees only the middle of one image in each batch.
PERCEPTUAL_CROP = (slice(-1, None), slice(None), slice(16, 48), slice(16, 48))


@component
class ContrastSwap:
    """Redraw each frame's anatomy in the reference frame's contrast (Wang et al., equations 4 to 10).

    One encoder gives a frame's anatomy at full resolution, and another its contrast, as a code that is too coarse to
    draw an edge. The losses are self- and cross-reconstruction, a perceptual loss on VGG16's second block, the
    anatomies' cosine distance, and a bottleneck on the code.
    """

    weights: Literal["texture"] | Path = option(
        default="texture", help="The shipped weights, or a file that `regcore train` wrote."
    )
    training: Schedule = option(factory=Schedule, help="How `regcore train` trains it.")
    aligner: Shipped | Path = option(
        default="denoised", help="The U-Net weights that align each pair for the training losses."
    )
    perceptual_weight: float = option(default=0.03, at_least=0, at_most=1e6, help="λ2; 0 needs no VGG16.")
    anatomy_weight: float = option(default=0.02, at_least=0, at_most=1e6, help="λ3, on the anatomy's cosine distance.")
    bottleneck_weight: float = option(
        default=1e-3, at_least=0, at_most=1e6, help="λ4, on the contrast code's capacity."
    )
    capacity_nats: float = option(
        default=4.0, at_least=0, at_most=1e6, help="What one cell of the contrast code may carry."
    )
    vgg_weights: Path | None = option(default=None, help="VGG16 as safetensors; downloaded if not given.")

    @property
    def in_words(self) -> str:
        learnt = learning_in_words(self.weights, "simulated slices")
        return f"a variational autoencoder that gives each the reference's contrast and {learnt} (after {PAPER})"

    def check(self, series: Series) -> None:
        Planes(series.grid)
        trained(ContrastVAE(), self.weights)

    @torch.no_grad()
    def process(self, series: Series, context: Context) -> Series:
        network = trained(ContrastVAE(), self.weights).to(context.device)
        planes = Planes(series.grid)
        stacks = planes.images(series)
        for stack in stacks:
            fixed = stack[[series.reference]].to(context.device)
            for moving in stack.split(FRAMES_PER_BATCH):
                swapped = network(compress(fixed), compress(moving.to(context.device)))
                swapped = (swapped.sinh().relu() * brightness(fixed)).cpu()
                moving.copy_(torch.where(is_blank(moving), moving, swapped))
            stack[series.reference] = fixed[0]
        return series.with_frames(planes.frames(stacks))

    def check_training(self) -> None:
        self.training.start(ContrastVAE, self.weights)
        trained(VelocityNetwork(), self.aligner)
        self._perceptual(torch.device("cpu"))

    def simulate(self, count: int | None, context: Context) -> list[Series]:
        return training_cases(context, count)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        perceptual = self._perceptual(context.device)
        aligner = trained(VelocityNetwork(), self.aligner).to(context.device)
        sets = split(cases or training_cases(context), self.training.validation_share, context.seed)
        torch.manual_seed(context.seed)
        network = self.training.start(ContrastVAE, self.weights)
        loss = partial(self.objective, network, aligner, perceptual)
        learn(network, loss, sets, self.training, out, context)

    def objective(
        self,
        network: ContrastVAE,
        aligner: VelocityNetwork,
        perceptual: PerceptualLoss | None,
        fixed: Tensor,
        moving: Tensor,
    ) -> Tensor:
        """Equation 10, with each frame's partner aligned to it before the two are compared.

        Compared where they lie, as equations 7 and 8 have it, the two would reward erasing the
        motion. The contrast codes come from the frames as they lie, as they do in use.
        """
        images = torch.cat([fixed, moving])
        with torch.no_grad():
            velocity = aligner(fixed, moving)[-1]
            basis = basis_of(fixed.shape[-2:], fixed.shape[-2:], fixed.device)
            to_partner = flow(torch.cat([velocity, -velocity]), basis)
            partners = warp(_swap(images), to_partner, "bicubic")

        anatomy = network.anatomy(images)
        code, log_variance = network.contrast(images)
        nats = 0.5 * (code**2 + log_variance.exp() - log_variance - 1).sum(1).mean((1, 2))
        if network.training:
            code = code + (log_variance / 2).exp() * torch.randn_like(code)
        level = levels(images)
        own, crossed = network.decode(anatomy, code, level), network.decode(anatomy, _swap(code), _swap(level))
        partner_anatomy = warp(_swap(anatomy).detach(), to_partner)
        similarity = functional.cosine_similarity(anatomy.flatten(1), partner_anatomy.flatten(1))
        loss = (
            2 * (_distance(own, images) + _distance(crossed, partners))
            + self.anatomy_weight * (1 - similarity.mean())
            + self.bottleneck_weight * (nats - self.capacity_nats).abs().mean()
        )
        if perceptual is not None:
            loss = loss + self.perceptual_weight * perceptual(crossed[PERCEPTUAL_CROP], partners[PERCEPTUAL_CROP])
        return loss

    def _perceptual(self, device: torch.device) -> PerceptualLoss | None:
        return PerceptualLoss(self.vgg_weights or download_vgg()).to(device) if self.perceptual_weight else None


def _distance(images: Tensor, targets: Tensor) -> Tensor:
    """L1 with its corner rounded: at a sharp one, a network that copies its input never leaves off."""
    return functional.smooth_l1_loss(images, targets, beta=0.1)


def _swap(both: Tensor) -> Tensor:
    """A batch of fixed then moving items, as moving then fixed."""
    return both.roll(len(both) // 2, dims=0)
