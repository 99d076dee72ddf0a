"""The differentiable twin of the application's renderer, for the face U-Net's fields.

Images are float tensors of shape (batch, 3, height, width), in sRGB from 0 to 1. Lengths are in
face coordinates, and `pixels_per_unit` converts them to pixels.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from app.rendering.frame_fields import BLACK_OFFSET, CHROMA_OFFSET, HIGH_PASS_SIGMA
from training.engine.image_ops import apply_depthwise_blur, compute_luma


class FaceFields(NamedTuple):
    """One edit of each image, at the image's resolution. All zeros is the identity."""

    tone: Tensor  # (batch, 1, height, width): shift of the luma's logit
    detail: Tensor  # the same shape: log gain of the luma's high-pass band
    saturation: Tensor  # the same shape: log gain of the chroma
    warmth: Tensor  # the same shape: multiple of the skin's relative chroma that is added
    flow: Tensor  # (batch, 2, height, width): x and y offsets toward the source pixel


def compute_high_pass(luma: Tensor, pixels_per_unit: float) -> Tensor:
    """Return the band of the luma that the detail field amplifies."""
    return luma - apply_depthwise_blur(luma, HIGH_PASS_SIGMA * pixels_per_unit)


def shade_images(
    images: Tensor, fields: FaceFields, skin_chroma: Tensor, pixels_per_unit: float
) -> Tensor:
    """Apply every field but the flow. The result is not clipped, and a gray photo stays gray.

    Args:
        images: The photos.
        fields: Their edits.
        skin_chroma: The skin's mean chroma divided by its mean luma, of shape (batch, 3, 1, 1).
        pixels_per_unit: Pixels per unit of face coordinates.
    """
    luma = compute_luma(images)
    sharpened = luma + torch.expm1(fields.detail) * compute_high_pass(luma, pixels_per_unit)
    level = (sharpened.clamp(0, 1) + BLACK_OFFSET) / (1 + 2 * BLACK_OFFSET)
    odds_gain = torch.exp(fields.tone)
    new_level = odds_gain * level / (1 + (odds_gain - 1) * level)
    new_luma = new_level * (1 + 2 * BLACK_OFFSET) - BLACK_OFFSET
    chroma_gain = (new_luma + CHROMA_OFFSET) / (luma + CHROMA_OFFSET) * torch.exp(fields.saturation)
    return new_luma + (images - luma) * chroma_gain + fields.warmth * new_luma * skin_chroma


def warp_images(images: Tensor, flow: Tensor) -> Tensor:
    """Resample square images bicubically. `flow` is in units of half of their width."""
    size = images.shape[-1]
    axis = (torch.arange(size, device=images.device) + 0.5) * 2 / size - 1
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) + flow.movedim(1, -1)
    return functional.grid_sample(images, grid, "bicubic", "border", align_corners=False)
