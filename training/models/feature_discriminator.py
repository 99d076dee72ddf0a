"""Conditional patch discriminators, on frozen features (Sauer et al. 2021) and on pixels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from training.data.face_attributes import KNOTS
from training.engine.image_ops import apply_depthwise_blur, compute_luma
from training.models.backbones import VGG_NAME, create_timm_model
from training.models.face_rater import DINO_NAME

KNOT_COUNT = sum(map(len, KNOTS.values()))
LOGIT_GAIN = 5  # without it, spectral normalization keeps the logits far from the hinge
DINO_BLOCKS = [2, 5, 8, 11]
DINO_WIDTH = 384
VGG_WIDTHS = {8: 128, 15: 256, 22: 512}  # by the indices of relu2_2, relu3_3 and relu4_3


def create_frozen_backbones(
    dino_size: int, device: torch.device, *, pretrained: bool
) -> tuple[nn.Module, nn.Sequential]:
    """Return DINOv2-S for inputs of `dino_size` pixels, and VGG-16 up to relu4_3."""
    dino = create_timm_model(DINO_NAME, pretrained=pretrained, img_size=dino_size).to(device)
    vgg = create_timm_model(VGG_NAME, pretrained=pretrained).features[: max(VGG_WIDTHS) + 1]
    vgg.to(device, memory_format=torch.channels_last)
    return dino.eval().requires_grad_(False), vgg.eval().requires_grad_(False)


def extract_dino_maps(dino: Any, normalized_images: Tensor) -> list[Tensor]:
    """Return a layer-normalized map, shape (batch, 384, rows, columns), per DINO_BLOCKS entry."""
    maps = dino.forward_intermediates(normalized_images, DINO_BLOCKS, intermediates_only=True)
    return [functional.layer_norm(x.movedim(1, -1), (DINO_WIDTH,)).movedim(-1, 1) for x in maps]


def extract_vgg_maps(vgg: nn.Sequential, normalized_images: Tensor) -> list[Tensor]:
    """Return the log-compressed activations of the layers in VGG_WIDTHS."""
    x = normalized_images
    maps = []
    for index, layer in enumerate(vgg):
        x = layer(x)
        if index in VGG_WIDTHS:
            maps.append(torch.log1p(x).to(x.dtype))
    return maps


def extract_pixel_maps(normalized_images: Tensor) -> list[Tensor]:
    """Return the pixels with their amplified high-pass band, in blocks of 2 × 2: 16 channels."""
    luma = compute_luma(normalized_images)
    high_pass = torch.asinh(12 * (luma - apply_depthwise_blur(luma, 2)))
    blocks = functional.pixel_unshuffle(torch.cat([normalized_images, high_pass], 1), 2)
    return [blocks.contiguous(memory_format=torch.channels_last)]


class PatchHead(nn.Module):
    """Scores each patch at each knot, for either apparent gender."""

    def __init__(self, in_channels: int, layers: Sequence[tuple[int, int, int]]) -> None:
        """Create the head. Each of `layers` is a convolution's (width, kernel size, stride)."""
        super().__init__()
        self.layers: Any = nn.ModuleList()
        for width, kernel_size, stride in [*layers, (2 + 2 * KNOT_COUNT, 1, 1)]:
            padding = (kernel_size - stride + 1) // 2
            self.layers.append(
                spectral_norm(nn.Conv2d(in_channels, width, kernel_size, stride, padding))
            )
            in_channels = width

    def forward(self, x: Tensor, gender_signs: Tensor) -> Tensor:
        """Return logits of shape (batch, knots, rows, columns). `gender_signs` is from -1 to 1."""
        with torch.autocast(x.device.type, enabled=False):
            weights = [layer.weight for layer in self.layers]
        for index, (layer, weight) in enumerate(zip(self.layers, weights, strict=True)):
            if index:
                x = functional.leaky_relu(x, 0.2)
            x = functional.conv2d(x, weight, layer.bias, layer.stride, layer.padding)
        shared, by_gender = x.float().chunk(2, 1)
        logits = shared + 0.5 * gender_signs.view(-1, 1, 1, 1) * by_gender
        return LOGIT_GAIN * (logits[:, :1] + logits[:, 1:])


def create_discriminator(width: int = 256) -> nn.ModuleDict:
    """Return the heads for the maps of "dino", "vgg" and "pixel", in the order of those maps."""
    half = width // 2
    pixel_layers = [(width // 4, 3, 1), (half, 4, 2), (half, 4, 2), (width, 4, 2)]
    return nn.ModuleDict(
        {
            "dino": nn.ModuleList(
                PatchHead(DINO_WIDTH, [(width, 1, 1), (width, 3, 1)]) for _ in DINO_BLOCKS
            ),
            "vgg": nn.ModuleList(
                PatchHead(channels, [(half, stride, stride), (half, 3, 1)])
                for channels, stride in zip(VGG_WIDTHS.values(), (4, 2, 1), strict=True)
            ),
            "pixel": nn.ModuleList([PatchHead(16, pixel_layers)]),
        }
    )
