"""The U-Net inside each field generator."""

import itertools
from typing import override

from torch import Tensor, nn

from training.engine.image_ops import resize_planes
from training.models.layers import create_conv_block


class UNet(nn.Module):
    """Maps features of width `widths[0]` to features of the same shape.

    It has no normalization layers, so it can train on patches of the window that it later runs on.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(widths))
        self.down_blocks = nn.ModuleList(
            nn.Sequential(create_conv_block(fine, coarse, 3, 2), create_conv_block(coarse, coarse))
            for fine, coarse in pairs
        )
        self.projections = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs[::-1])
        self.up_blocks = nn.ModuleList(create_conv_block(fine, fine) for fine, _ in pairs[::-1])

    @override
    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down_block in self.down_blocks:
            skips.append(x)
            x = down_block(x)
        for projection, up_block in zip(self.projections, self.up_blocks, strict=True):
            skip = skips.pop()
            x = up_block((resize_planes(projection(x), skip.shape[-1]) + skip) / 2**0.5)
        return x
