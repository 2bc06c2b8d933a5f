import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from regcore import Context, Series
from regcore.testing import check_preprocessor
from regcore_dtcmr.simulator.case import simulate
from regcore_dtcmr.texture.contrast import ContrastSwap
from regcore_dtcmr.texture.denoising import PCADenoising
from regcore_dtcmr.texture.pairs import split
from regcore_dtcmr.texture.unet import VelocityNetwork
from regcore_dtcmr.texture.vae import ContrastVAE
from regcore_standard.learning.weights import trained

# Two anatomies: the same slice, and the slice moved by (2, -1) pixels.
STILL, MOVED = np.s_[2:, :-1], np.s_[:-2, 1:]
UNWEIGHTED, WEIGHTED = 0, 1


def clean_case(seed, protocol="steam"):
    return simulate(
        seed, shape=(66, 65), frames=7, protocol=protocol, snr=math.inf, motion=0, corrupted=0, fading=False
    )


def swap(case, fixed, moving):
    series = Series.on_grid([fixed, moving], case.series().grid.crop((*STILL, slice(None))))
    return ContrastSwap().process(series, Context()).frames[1]


def unlike(image, other, case):
    """Round the wall, and apart from overall brightness: one gain must not pass for a change of contrast."""
    near = ndimage.binary_dilation(case.labels[MOVED] == 2, iterations=2)
    return np.abs(image[near] / image[near].mean() - other[near] / other[near].mean()).mean()


def test_it_conforms():
    check_preprocessor(ContrastSwap())


@pytest.mark.parametrize("seed", [31, 32, 33])
def test_the_output_has_the_moving_anatomy_and_the_fixed_contrast(seed):
    case = clean_case(seed)
    fixed, moving, wanted = case.frames[UNWEIGHTED][STILL], case.frames[WEIGHTED][MOVED], case.frames[UNWEIGHTED][MOVED]
    output = swap(case, fixed, moving)
    for unwanted in (fixed, moving, case.frames[WEIGHTED][STILL]):
        assert np.abs(output - wanted).mean() < 0.5 * np.abs(output - unwanted).mean()
    assert unlike(output, wanted, case) < 0.35 * unlike(output, fixed, case)
    assert unlike(output, wanted, case) < 0.9 * unlike(moving, wanted, case)


def test_blood_is_bright_only_if_it_is_in_the_fixed_frame():
    case = clean_case(31, "spin-echo")
    cavity = ndimage.binary_erosion(case.labels[MOVED] == 3, np.ones((5, 5, 1)))
    wall = case.labels[MOVED] == 2
    bright, dark = (swap(case, case.frames[frame][STILL], case.frames[2][MOVED]) for frame in (UNWEIGHTED, WEIGHTED))
    assert bright[cavity].mean() > 0.6 * bright[wall].mean()
    assert dark[cavity].mean() < 0.2 * dark[wall].mean()


def test_the_contrast_is_the_fixed_frames_whichever_that_is():
    case = clean_case(31)
    moving = case.frames[2][MOVED]
    outputs = [swap(case, case.frames[frame][STILL], moving) for frame in (UNWEIGHTED, WEIGHTED)]
    for frame, (own, other) in {UNWEIGHTED: outputs, WEIGHTED: outputs[::-1]}.items():
        assert unlike(own, case.frames[frame][MOVED], case) < unlike(other, case.frames[frame][MOVED], case)


@torch.no_grad()
def test_the_weights_do_more_than_match_local_levels():
    cases = [PCADenoising().process(simulate(seed, shape=(64, 64), frames=21).series(), Context()) for seed in range(4)]
    pairs = split(cases, 0.25, 0)[0].draw(12, np.random.default_rng(0))
    aligner = trained(VelocityNetwork(), "denoised")
    learnt, untrained = (
        ContrastSwap(bottleneck_weight=0).objective(network, aligner, None, *pairs)
        for network in (trained(ContrastVAE(), "texture"), ContrastVAE().eval())
    )
    assert learnt < 0.92 * untrained
