"""Augmentation of face crops, on the device and with no synchronization.

Crops are float tensors of shape (batch, 3, size, size), from 0 to 1.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.engine.image_ops import apply_depthwise_blur, compute_luma


def draw_uniform(crops: Tensor, *shape: int) -> Tensor:
    """Return uniform noise from -1 to 1, of shape (batch, *shape)."""
    return 2 * torch.rand(len(crops), *shape, device=crops.device) - 1


def apply_random_affine(crops: Tensor, strength: float, *, use_mirror: bool) -> Tensor:
    """Shift, rotate and scale, as imperfect alignment would. `strength` 1 moves about 3 pixels."""
    identity = torch.eye(2, 3, device=crops.device)
    matrices = identity + strength * (
        0.06 * identity * draw_uniform(crops, 1, 1) + 0.035 * draw_uniform(crops, 2, 3)
    )
    if use_mirror:
        matrices[..., 0] *= draw_uniform(crops, 1).sign()
    grid = functional.affine_grid(matrices, list(crops.shape), align_corners=False)
    return functional.grid_sample(crops, grid, "bicubic", "border", align_corners=False).clamp(0, 1)


def apply_color_jitter(crops: Tensor, strength: float) -> Tensor:
    """Change gamma, exposure, white balance and saturation."""
    gamma = torch.exp(0.3 * strength * draw_uniform(crops, 1, 1, 1))
    log_gain = 0.25 * draw_uniform(crops, 1, 1, 1) - 0.08 + 0.07 * draw_uniform(crops, 3, 1, 1)
    crops = crops**gamma * torch.exp(strength * log_gain)
    saturation = 1 + 0.25 * strength * draw_uniform(crops, 1, 1, 1)
    return torch.lerp(compute_luma(crops).expand_as(crops), crops, saturation).clamp(0, 1)


def apply_random_compression(crops: Tensor) -> Tensor:
    """Quantize 8 × 8 DCT blocks as JPEG does, from invisibly to about quality 50."""
    frequencies = torch.arange(8, device=crops.device)
    basis = 0.5 * torch.cos(frequencies[:, None] * (frequencies + 0.5) * math.pi / 8)
    basis[0] /= math.sqrt(2)
    blocks = crops.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
    quality_factor = 0.02 + draw_uniform(crops, 1, 1, 1, 1, 1).square()
    steps = quality_factor * (10 + 6 * (frequencies[:, None] + frequencies)) / 255
    blocks = basis.T @ ((basis @ blocks @ basis.T / steps).round() * steps) @ basis
    return blocks.transpose(3, 4).reshape(crops.shape).clamp(0, 1)


def augment_crops(crops: Tensor) -> Tensor:
    """Return the crops as other photos of the same faces could look."""
    crops = apply_color_jitter(apply_random_affine(crops, 1, use_mirror=True), 1)
    crops = torch.where(draw_uniform(crops, 1, 1, 1) > 0.8, compute_luma(crops), crops)
    blur_weight = (1.6 * draw_uniform(crops, 1, 1, 1) - 0.4).clamp(-0.15, 1)
    crops = torch.lerp(crops, apply_depthwise_blur(crops, 1.3), blur_weight)
    noise_level = 0.02 * draw_uniform(crops, 1, 1, 1).clamp(min=0)
    crops = (crops + noise_level * torch.randn_like(crops)).clamp(0, 1)
    return torch.where(draw_uniform(crops, 1, 1, 1) > 0.5, apply_random_compression(crops), crops)


def create_resaved_copies(crops: Tensor) -> Tensor:
    """Return the crops as other files of the same photos could give them."""
    copies = apply_color_jitter(apply_random_affine(crops, 0.3, use_mirror=False), 0.4)
    return apply_random_compression(copies)


def create_corrupted_copies(crops: Tensor) -> Tensor:
    """Return copies that are blurred, of low resolution or partly covered."""
    size = crops.shape[-1]
    small = functional.interpolate(crops, size // 8, mode="bilinear", antialias=True)
    degraded = torch.where(
        draw_uniform(crops, 1, 1, 1) > 0,
        functional.interpolate(small, size, mode="bilinear"),
        apply_depthwise_blur(crops, size / 40),
    )
    degraded = torch.lerp(crops, degraded, (1 + 0.3 * draw_uniform(crops, 1, 1, 1)).clamp(max=1))
    axis = torch.linspace(-1, 1, size, device=crops.device)
    is_inside = (axis - 0.6 * draw_uniform(crops, 2, 1)).abs() < 0.5 + 0.25 * draw_uniform(
        crops, 2, 1
    )
    is_covered = is_inside[:, :1, :, None] & is_inside[:, 1:, None, :]
    covered = torch.where(is_covered, 0.5 + 0.5 * draw_uniform(crops, 3, 1, 1), crops)
    return torch.where(draw_uniform(crops, 1, 1, 1) > 0.33, covered, degraded)
