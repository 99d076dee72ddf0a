"""Feature extractors. Each takes sRGB from 0 to 1, and returns feature maps from fine to coarse."""

import itertools
import logging
from typing import Any, Self, override

import timm
import torch
from torch import Tensor, nn

from app.common.errors import ModelError, format_exception_summary
from training.engine.device import create_autocast
from training.models.layers import SinglePrecision

MOBILENET_NAME = "mobilenetv3_large_100.ra_in1k"
FROZEN_STAGE_COUNT = 2  # generic edge and color filters, and the slowest part to train on a CPU
VGG_NAME = "vgg16.tv_in1k"
VGG_LAYER_INDICES = (3, 8, 11)  # relu1_2, relu2_2 and relu3_1


def create_timm_model(name: str, *, pretrained: bool, **options: Any) -> Any:
    """Return `timm.create_model(name, pretrained, **options)`.

    Raises:
        ModelError: If the pretrained weights cannot be downloaded.
    """
    # With `features_only`, timm would warn about the classifier's unused weights.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # the hub client and its HTTP library share no base class
        if not pretrained:
            raise
        summary = format_exception_summary(error)
        raise ModelError(f"Cannot download timm/{name}: {summary}") from error


def normalize_imagenet(images: Tensor) -> Tensor:
    """Standardize by ImageNet's mean and deviation over all channels, in channels-last format."""
    return ((images - 0.45) / 0.225).contiguous(memory_format=torch.channels_last)


class MobileNetBackbone(nn.Module):
    """MobileNetV3, whose stem and first `FROZEN_STAGE_COUNT` stages are always frozen.

    Args:
        pretrained: Whether to load the ImageNet weights.
        level_count: How many feature maps to compute. Their strides are 2, 4, 8, 16 and 32.

    Attributes:
        widths: The channel count of each feature map.
    """

    def __init__(self, *, pretrained: bool, level_count: int = 5) -> None:
        super().__init__()
        self.network = create_timm_model(
            MOBILENET_NAME,
            pretrained=pretrained,
            features_only=True,
            out_indices=tuple(range(level_count)),
        )
        self.widths: tuple[int, ...] = tuple(self.network.feature_info.channels())
        del self.network.blocks[self.network.feature_info.get("stage")[-1] :]
        for block in list(self.network.blocks.modules()):
            if (layer := getattr(block, "conv_dw", None)) and layer.kernel_size == (5, 5):
                block.conv_dw = SinglePrecision(layer)  # bfloat16 is up to 14 times slower here
        self.train()

    @override
    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        network = self.network
        for module in (network.conv_stem, network.bn1, *network.blocks[:FROZEN_STAGE_COUNT]):
            module.eval().requires_grad_(False)
        return self

    @override
    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network(normalize_imagenet(images))


class SmallBackbone(nn.Module):
    """Five convolutions for drawings and digits, which need no download.

    Its feature maps are as wide as MobileNet's first four, so the discriminator accepts either.
    """

    widths = (16, 24, 40, 112)

    def __init__(self) -> None:
        super().__init__()
        channel_pairs = itertools.pairwise((3, 16, 24, 40, 64, 112))
        blocks = [
            nn.Sequential(
                nn.Conv2d(*channels, 3, stride, 1), nn.BatchNorm2d(channels[1]), nn.SiLU()
            )
            for channels, stride in zip(channel_pairs, (2, 1, 2, 2, 1), strict=True)
        ]
        self.stages = nn.ModuleList([*blocks[:3], nn.Sequential(*blocks[3:])])

    @override
    def forward(self, images: Tensor) -> list[Tensor]:
        x = normalize_imagenet(images)
        return [x := stage(x) for stage in self.stages]


class VggFeatures(nn.Module):
    """The frozen early layers of VGG-16. It also accepts images with one channel."""

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        self.layers = create_timm_model(VGG_NAME, pretrained=pretrained).features[
            : VGG_LAYER_INDICES[-1] + 1
        ]
        self.requires_grad_(False)

    @override
    def forward(self, images: Tensor) -> list[Tensor]:
        x = normalize_imagenet(images.expand(-1, 3, -1, -1))
        with create_autocast(images.device):
            outputs = [x := layer(x) for layer in self.layers]
        return [outputs[index] for index in VGG_LAYER_INDICES]
