"""Displacement as a small network of position and time, after WarpPINN (Arratia López et al. 2023)."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from regcore import Box, Domain, Field, Grid, component, option

_POINTS_PER_CHUNK = 2**12  # a layer's activations stay in the processor's cache


@component
class MLP:
    """Position is scaled by one factor, so that the domain's longest side runs from -1 to 1."""

    layers: int = option(default=5, at_least=1, at_most=32, help="Hidden tanh layers.")
    width: int = option(default=64, at_least=1, at_most=4096, help="Units in each.")
    time_scale: float = option(
        default=1.0, above=0, help="How far the time input runs from the first frame to the last."
    )
    first_scale: float | None = option(
        default=4.0,
        above=0,
        at_most=100,
        help="Standard deviation of the first layer's initial weights and biases. Units then start bent at different "
        "places, and detail is learnt much sooner. With false, they are Xavier's weights and zero biases.",
    )
    fade_mm: float = option(
        default=20.0, above=0, help="Beyond the region that was fitted, motion fades to nothing over this distance."
    )

    @property
    def in_words(self) -> str:
        return "a neural network of position and time (as in WarpPINN; Arratia López et al. 2023)"

    def build(self, domain: Domain) -> NetworkField:
        return NetworkField(self, domain)


class NetworkField(Field):
    """With (D, K) `frequencies` B, the network sees cos(xB) and sin(xB) in place of the scaled position x."""

    frequencies: Tensor | None
    half_extent_mm: Tensor

    def __init__(self, model: MLP, domain: Domain, frequencies: Tensor | None = None) -> None:
        super().__init__(model, domain)
        grid = domain.grid
        self.fade_mm = model.fade_mm
        self.radius_mm = float(grid.extent.max()) / 2
        self.time_per_frame = model.time_scale / max(1, domain.frame_count - 1)
        self.register_buffer("frequencies", frequencies)
        self.register_buffer("half_extent_mm", torch.tensor(grid.extent / 2, dtype=torch.float32), persistent=False)
        inputs = 1 + (grid.ndim if frequencies is None else 2 * frequencies.shape[1])
        sizes = list(pairwise([inputs, *[model.width] * model.layers, grid.ndim]))
        self.weights = nn.ParameterList(nn.init.xavier_normal_(torch.empty(size)) for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(outputs) for _, outputs in sizes)
        if model.first_scale is not None:
            nn.init.normal_(self.weights[0], std=model.first_scale)
            nn.init.normal_(self.biases[0], std=model.first_scale)
        nn.init.zeros_(self.weights[-1])  # the identity, exactly

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        chunks = local.split(max(1, _POINTS_PER_CHUNK // len(frames)), dim=-2)
        raw = torch.cat([self._network(chunk, frames, tangents=False)[0] for chunk in chunks], dim=1)
        return raw * self._fade(local)[0]

    def with_gradient(self, local: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        chunks = local.split(max(1, _POINTS_PER_CHUNK // len(frames)), dim=-2)
        both = torch.cat([self._network(chunk, frames, tangents=True) for chunk in chunks], dim=2)
        fade, fade_gradient = self._fade(local)
        gradient = both[1:].movedim(0, -1) * fade[..., None] + both[0, ..., None] * fade_gradient[..., None, :]
        return both[0] * fade, gradient

    def support(self, grid: Grid) -> Box:
        own = self.domain.grid
        if own.ndim < grid.ndim:
            return super().support(grid)
        signs = 2 * np.argwhere(np.ones([2] * own.ndim)) - 1
        return grid.box_around(own.centre + signs * (own.extent / 2 + self.fade_mm) @ own.basis)

    def _network(self, local: Tensor, frames: Tensor, *, tangents: bool) -> Tensor:
        """(1, F, N, D) millimetres. With `tangents`, the derivative along each axis follows on the first axis.

        Derivatives go forward through the layers beside the values, so a fit needs only one backward pass.
        """
        (first, first_bias), *layers = self._sigmoid_layers()
        time = (frames - (self.domain.frame_count - 1) / 2) * self.time_per_frame
        features = local / self.radius_mm
        if self.frequencies is None:
            slopes = torch.eye(local.shape[-1]).to(local)[:, None, None]
        else:
            phase = features @ self.frequencies
            cos, sin = phase.cos(), phase.sin()
            features = torch.cat([cos, sin], dim=-1)
            slopes = self.frequencies.repeat(1, 2)[:, None, None]
            if tangents:
                slopes = slopes * torch.cat([-sin, cos], dim=-1)
        values = features @ first[1:] + (time[:, None, None] * first[0] + first_bias)
        if tangents:
            slopes = slopes @ first[1:]
        for weight, bias in layers:
            active = values.sigmoid()
            values = torch.addmm(bias, active.flatten(0, 1), weight).unflatten(0, active.shape[:2])
            if tangents:
                slopes = (slopes * torch.addcmul(active, active, active, value=-1)) @ weight
        values = values[None] * self.radius_mm
        return torch.cat([values, slopes]) if tangents else values

    def _sigmoid_layers(self) -> list[tuple[Tensor, Tensor]]:
        """The same network for sigmoid units, by tanh v = 2 sigmoid(2v) − 1: on a CPU they are four times as fast."""
        (first, *hidden, last), (first_bias, *biases, last_bias) = self.weights, self.biases
        between = [(4 * weight, 2 * (bias - weight.sum(dim=0))) for weight, bias in zip(hidden, biases, strict=True)]
        return [(2 * first, 2 * first_bias), *between, (2 * last, last_bias - last.sum(dim=0))]

    def _fade(self, local: Tensor) -> tuple[Tensor, Tensor]:
        """A (..., 1) smooth step from 1 on the domain to 0 at `fade_mm` from it, and its (..., D) gradient."""
        beyond = (local - local.clamp(-self.half_extent_mm, self.half_extent_mm)) / self.fade_mm
        rest = (1 - beyond.square().sum(dim=-1, keepdim=True)).relu()
        return rest * rest, rest * beyond * (-4 / self.fade_mm)
