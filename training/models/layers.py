"""Layers and differentiable image operations that several networks share."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAKY_RELU_SLOPE = 0.2


class SinglePrecision(nn.Module):
    """Runs `layer` in float32, even inside an autocast region."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    @override
    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(x.device.type):
            return self.layer(x)
        with torch.autocast(x.device.type, enabled=False):
            return self.layer(x.float()).to(x.dtype)


def create_conv_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    """Return a padded convolution with Kaiming initialization, followed by a leaky ReLU."""
    layer = nn.Conv2d(in_channels, out_channels, kernel_size, stride, (kernel_size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, LEAKY_RELU_SLOPE)
    return nn.Sequential(layer, nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))


def compute_gradient_penalty(planes: Tensor) -> Tensor:
    """Return the mean squared spatial gradient of planes of shape (n, c, h, w)."""
    return planes.diff(dim=2).square().mean() + planes.diff(dim=3).square().mean()


def warp_image(images: Tensor, flow: Tensor | None) -> Tensor:
    """Sample square images at each pixel's position plus `flow`.

    Args:
        images: A batch of shape (n, c, side, side).
        flow: The x and y offsets in pixels, broadcastable to (n, 2, side, side), or None.
    """
    if flow is None:
        return images
    size = images.shape[-1]
    centers = torch.arange(size, device=images.device) + 0.5
    positions = torch.stack(torch.meshgrid(centers, centers, indexing="xy")) + flow
    grid = (positions * 2 / size - 1).permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
