"""The network that segments a head into bare skin, hair and everything else."""

from typing import override

import torch
from torch import Tensor, nn

from training.engine.image_ops import resize_planes
from training.models.backbones import MobileNetBackbone
from training.models.layers import create_conv_block

DECODER_WIDTHS = (48, 32, 16, 12)  # from coarse to fine


class Segmenter(nn.Module):
    """A U-Net on the first four levels of MobileNet, which are ImageNet's if `pretrained`."""

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = MobileNetBackbone(pretrained=pretrained, level_count=len(DECODER_WIDTHS))
        self.levels = nn.ModuleList()
        coarser_width = 0
        for skip_width, width in zip(self.backbone.widths[::-1], DECODER_WIDTHS, strict=True):
            convolution = nn.Conv2d(skip_width + coarser_width, width, 3, padding=1)
            self.levels.append(nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU()))
            coarser_width = width
        self.output = nn.Sequential(create_conv_block(width, width), nn.Conv2d(width, 3, 1))

    @override
    def forward(self, image: Tensor) -> tuple[Tensor]:
        """Return the probabilities of skin and of hair, of shape (n, 2, side, side)."""
        return (self.compute_logits(image).softmax(1)[:, :2],)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Return the logits of skin, hair and the rest, of shape (n, 3, side, side)."""
        skips = self.backbone(images)
        first_level, *levels = self.levels
        x = first_level(skips.pop())
        for level, skip in zip(levels, skips[::-1], strict=True):
            x = level(torch.cat([skip, resize_planes(x, skip.shape[-1])], 1))
        return resize_planes(self.output(x).float(), images.shape[-1])
