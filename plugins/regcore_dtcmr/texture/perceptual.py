"""The perceptual loss, from the first two blocks of VGG16 (Simonyan and Zisserman 2015)."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from regcore import InputError

REPOSITORY = "timm/vgg16.tv_in1k"
WITHOUT_IT = "To train without the perceptual loss, set perceptual_weight = 0."


def download_vgg() -> Path:
    """The VGG16 weights in the Hugging Face cache; about 550 MB are fetched the first time."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError(
            f"the VAE's perceptual loss needs the `train` extra: pip install 'regcore-imaging[train]'. {WITHOUT_IT}"
        ) from error
    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise InputError(
            f"{REPOSITORY} could not be fetched from huggingface.co ({type(error).__name__}). Copy its "
            f"model.safetensors here and give it as vgg_weights. {WITHOUT_IT}"
        ) from error


class PerceptualLoss(nn.Module):
    """Mean absolute difference of VGG features, for compressed images (B, 1, X, Y)."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1), nn.ReLU()),
            nn.MaxPool2d(2),
            *(nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.Conv2d(128, 128, 3, padding=1), nn.ReLU()),
        )
        try:
            with safe_open(weights, framework="pt") as file:
                self.load_state_dict({name: file.get_tensor(name) for name in self.state_dict()})
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(
                f"{weights} does not hold VGG16's weights; give the model.safetensors of {REPOSITORY}"
            ) from error
        self.requires_grad_(False)

    def forward(self, images: Tensor, targets: Tensor) -> Tensor:
        return functional.l1_loss(self._describe(images), self._describe(targets.detach()))

    def _describe(self, images: Tensor) -> Tensor:
        # Compressed intensities less one have about the spread of the colours VGG was trained on.
        colours = (images - 1).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        result: Tensor = self.features(colours)
        return result
