"""The discriminator D(x, y) of PC-GAN's Eq. 6: it classifies patches as real or edited per knot."""

import itertools
from typing import NamedTuple, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.rendering.fields import SKIN_LAYOUT, FieldLayout
from training.engine.device import create_autocast
from training.engine.image_ops import compute_luma, resize_planes
from training.models.layers import create_conv_block
from training.models.masks import compute_editable_mask, compute_local_contrast, normalize_by_skin

WIDTHS = (24, 48, 64, 96)
HEAD_WIDTH = 64
FEATURE_WIDTHS = {2: 40, 3: 112}  # by the index of the rating backbone's feature map
COLOR_FEATURE_COUNT = 8


class PatchLogits(NamedTuple):
    """The output of one of the discriminator's heads."""

    logits: Tensor  # (n, 2 * knots, h, w): real at each knot, and then edited at each knot
    weights: Tensor | None  # (n, h, w): each patch's weight in the loss, or None if uniform


class Discriminator(nn.Module):
    """Small heads on pixels and, except for the skin layout, on the rating network's features.

    Those features already describe the attribute, so the heads learn from few samples. They also
    expose an edit that misleads the rating network without looking real.
    """

    def __init__(self, layout: FieldLayout, knot_count: int) -> None:
        super().__init__()
        self.layout = layout
        has_color = layout != SKIN_LAYOUT
        self.stem = create_conv_block(3 if has_color else 1, WIDTHS[0], 4, 2)
        self.position_embedding = nn.Sequential(
            create_conv_block(2, 32, 1), nn.Conv2d(32, WIDTHS[1], 1)
        )
        self.levels = nn.ModuleList(
            create_conv_block(*channels, 3, 2) for channels in itertools.pairwise(WIDTHS)
        )
        self.color_projection = None
        input_widths = [*WIDTHS[2:]]
        if has_color:
            self.color_projection = create_conv_block(COLOR_FEATURE_COUNT, WIDTHS[1], 1)
            input_widths += FEATURE_WIDTHS.values()
        blocks = [create_conv_block(width, HEAD_WIDTH) for width in input_widths]
        if has_color:
            blocks.insert(0, create_conv_block(WIDTHS[1], HEAD_WIDTH, 1))
        self.heads = nn.ModuleList(
            nn.Sequential(block, nn.Conv2d(HEAD_WIDTH, 2 * knot_count, 1)) for block in blocks
        )

    @override
    def forward(
        self, images: Tensor, guides: Tensor, tones: Tensor, rating_features: list[Tensor]
    ) -> list[PatchLogits]:
        if self.color_projection:
            x = 1.5 * normalize_by_skin(images, tones)
            color_features = _compute_color_features(images, tones)
        else:
            x = compute_local_contrast(images)
        with create_autocast(images.device):
            first_level, *levels = self.levels
            x = first_level(self.stem(x.contiguous(memory_format=torch.channels_last)))
            position = self.position_embedding(2 * resize_planes(guides[:, :2], x.shape[-1]))
            maps = []
            if self.color_projection:
                maps.append(self.color_projection(color_features) + position)
            x = x + position
            maps += [x := level(x) for level in levels]
            mask = compute_editable_mask(guides, self.layout)
            weights: list[Tensor | None] = [
                functional.adaptive_avg_pool2d(mask, features.shape[-1])[:, 0] for features in maps
            ]
            if rating_features:
                maps += [_normalize_channels(rating_features[index]) for index in FEATURE_WIDTHS]
                weights += [None] * len(FEATURE_WIDTHS)
            return [
                PatchLogits(head(features).float(), patch_weights)
                for head, features, patch_weights in zip(self.heads, maps, weights, strict=True)
            ]


def _compute_color_features(images: Tensor, tones: Tensor) -> Tensor:
    """Return local lightness and chroma, from which gray hair is learned in a few steps."""
    images = functional.avg_pool2d(images, 4)
    luma = compute_luma(images)
    chroma = (images - luma) / (luma + 0.05)
    saturation = (chroma.square().sum(1, keepdim=True) + 1e-3).sqrt()
    relative_color = 1.5 * normalize_by_skin(images, tones)
    return torch.cat([relative_color, 4 * luma - 2, 4 * chroma, 6 * saturation - 2], 1)


def _normalize_channels(features: Tensor) -> Tensor:
    return features * torch.rsqrt(features.square().mean(1, keepdim=True) + 1e-6)
