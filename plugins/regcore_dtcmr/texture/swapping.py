"""How the VAE gives every frame the reference frame's contrast, and how it learns to."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from regcore import Context, Series
from regcore_dtcmr.simulator.cohort import training_cases
from regcore_dtcmr.texture.contrast import ContrastSwap
from regcore_dtcmr.texture.images import brightness, compress, is_blank, warp
from regcore_dtcmr.texture.pairs import split
from regcore_dtcmr.texture.perceptual import PerceptualLoss, download_vgg
from regcore_dtcmr.texture.planes import FRAMES_PER_BATCH, Planes
from regcore_dtcmr.texture.splines import basis_of, flow
from regcore_dtcmr.texture.unet import VelocityNetwork
from regcore_dtcmr.texture.vae import ContrastVAE, levels
from regcore_standard.learning.loop import learn
from regcore_standard.learning.weights import trained

# VGG costs more than the whole VAE, so it sees only the middle of one image in each batch.
PERCEPTUAL_CROP = (slice(-1, None), slice(None), slice(16, 48), slice(16, 48))


def check(options: ContrastSwap, series: Series) -> None:
    Planes(series.grid)
    trained(ContrastVAE(), options.weights)


@torch.no_grad()
def process(options: ContrastSwap, series: Series, context: Context) -> Series:
    network = trained(ContrastVAE(), options.weights).to(context.device)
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


def check_training(options: ContrastSwap) -> None:
    options.training.start(ContrastVAE, options.weights)
    trained(VelocityNetwork(), options.aligner)
    _perceptual(options, torch.device("cpu"))


def train(options: ContrastSwap, cases: Sequence[Series], out: Path, context: Context) -> None:
    perceptual = _perceptual(options, context.device)
    aligner = trained(VelocityNetwork(), options.aligner).to(context.device)
    sets = split(cases or training_cases(context), options.training.validation_share, context.seed)
    torch.manual_seed(context.seed)
    network = options.training.start(ContrastVAE, options.weights)
    loss = partial(objective, options, network, aligner, perceptual)
    learn(network, loss, sets, options.training, out, context)


def objective(
    options: ContrastSwap,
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
        + options.anatomy_weight * (1 - similarity.mean())
        + options.bottleneck_weight * (nats - options.capacity_nats).abs().mean()
    )
    if perceptual is not None:
        loss = loss + options.perceptual_weight * perceptual(crossed[PERCEPTUAL_CROP], partners[PERCEPTUAL_CROP])
    return loss


def _perceptual(options: ContrastSwap, device: torch.device) -> PerceptualLoss | None:
    return PerceptualLoss(options.vgg_weights or download_vgg()).to(device) if options.perceptual_weight else None


def _distance(images: Tensor, targets: Tensor) -> Tensor:
    """L1 with its corner rounded: at a sharp one, a network that copies its input never leaves off."""
    return functional.smooth_l1_loss(images, targets, beta=0.1)


def _swap(both: Tensor) -> Tensor:
    """A batch of fixed then moving items, as moving then fixed."""
    return both.roll(len(both) // 2, dims=0)
