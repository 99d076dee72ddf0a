"""Random changes that leave a face's attributes intact, applied to a batch on its device.

Images are floats from 0 to 1, of shape (n, c, side, side).
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import UInt8Image
from app.geometry.resampling import resample_square
from app.geometry.transforms import create_similarity_transform
from app.rendering.luma import LUMA_WEIGHTS
from training.engine.device import copy_to_device
from training.engine.image_ops import apply_gaussian_blur, convert_to_network_input

CODECS = ((".jpg", cv2.IMWRITE_JPEG_QUALITY), (".webp", cv2.IMWRITE_WEBP_QUALITY))
DEGRADATION_PROBABILITY = 0.15  # of each kind, independently
GRAYSCALE_PROBABILITY = 0.1


def augment_batch(images: Tensor, size: int, *, is_face: bool) -> Tensor:
    """Return randomly transformed images with a side of `size` pixels.

    Images other than faces are only shifted: their color, size or slant may be the attribute.
    """
    if not is_face:
        return apply_random_affine(images, size, zoom_range=(1, 1), rotation_std=0, mirror=False)
    return create_color_jitter(len(images), images.device)(apply_random_affine(images, size))


def apply_random_affine(
    images: Tensor,
    size: int,
    *,
    zoom_range: tuple[float, float] = (0.92, 1.04),
    rotation_std: float = 0.05,
    shift_std: float = 0.03,
    mirror: bool = True,
) -> Tensor:
    """Shift, rotate, zoom and mirror each image, as imperfect alignment would.

    Args:
        images: The batch.
        size: The side of the result, in pixels.
        zoom_range: The range of the visible region's side, as a fraction of the input's.
        rotation_std: The standard deviation of the angle, in radians.
        shift_std: The standard deviation of the shift, in half sides.
        mirror: Whether half of the images are mirrored.
    """
    count = len(images)
    device = images.device
    zoom = torch.empty(count, device=device).uniform_(*zoom_range)
    angle = rotation_std * torch.randn(count, device=device)
    x, y = shift_std * torch.randn(2, count, device=device)
    sign = torch.where(mirror & (torch.rand(count, device=device) < 0.5), -1, 1)
    cos = zoom * angle.cos()
    sin = zoom * angle.sin()
    matrices = torch.stack([sign * cos, -sin, x, sign * sin, cos, y], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [count, 1, size, size], align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def create_color_jitter(count: int, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Draw a change of exposure, white balance, saturation and gamma for each of `count` images.

    Returns:
        A function that applies those same changes to any RGB batch of `count` images.
    """
    is_colored = torch.rand(count, 1, 1, device=device) > GRAYSCALE_PROBABILITY
    saturation = is_colored * torch.empty(count, 1, 1, device=device).uniform_(0.75, 1.2)
    log_exposure = -0.04 + 0.12 * torch.randn(count, 1, 1, device=device)
    log_white_balance = is_colored * 0.03 * torch.randn(count, 3, 1, device=device)
    luma_weights = copy_to_device(LUMA_WEIGHTS, device)
    mixing = saturation * torch.eye(3, device=device) + (1 - saturation) * luma_weights
    matrices = (log_exposure + log_white_balance).exp() * mixing
    gammas = (0.15 * torch.randn(count, 1, 1, device=device)).exp()

    def apply_color_jitter(images: Tensor) -> Tensor:
        mixed = (matrices @ images.flatten(2)).clamp_(1e-6, 1)
        return mixed.log_().mul_(gammas).exp_().view(images.shape)  # far faster than `pow`

    return apply_color_jitter


def apply_random_degradation(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Add low resolution, noise and occlusion in place, so that σ learns what a poor photo is."""
    for image, draws in zip(images, rng.random((len(images), 3)), strict=True):
        is_downsampled, is_noisy, is_occluded = draws < DEGRADATION_PROBABILITY
        if is_downsampled:
            image[:] = _reduce_resolution(image, rng.uniform(0.1, 0.7))
        if is_noisy:
            image += rng.uniform(0, 0.03) * torch.randn_like(image)
        if is_occluded:
            _erase_rectangle(image, *rng.uniform(0, [0.8, 0.8, 0.6, 0.6]))
    return images


def create_corrupted_copies(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Return copies that are each blurred, downsampled or occluded enough to lose information."""
    copies = images.clone()
    for image, kind in zip(copies, rng.integers(3, size=len(images)), strict=True):
        if kind == 0:
            sigma = image.shape[-1] * rng.uniform(0.01, 0.045)
            image[:] = apply_gaussian_blur(image[None], sigma)[0]
        elif kind == 1:
            image[:] = _reduce_resolution(image, rng.uniform(0.07, 0.3))
        else:
            _erase_rectangle(image, *rng.uniform([0, 0, 0.3, 0.2], [0.5, 0.7, 0.9, 0.6]))
    return copies


def apply_random_compression(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Return RGB images as other files of the same photos would give them.

    Each is compressed as JPEG or WebP and aligned slightly differently. The codecs run on the CPU,
    so this is the only augmentation that synchronizes with a GPU.
    """
    pixels = (255 * images.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).contiguous().cpu()
    copies = np.stack([_compress_and_realign(image, rng) for image in pixels.numpy()])
    return convert_to_network_input(copy_to_device(copies, images.device))


def _reduce_resolution(image: Tensor, scale: float) -> Tensor:
    side = image.shape[-1]
    small = functional.interpolate(image[None], int(side * scale), mode="bilinear", antialias=True)
    return functional.interpolate(small, side, mode="bilinear")[0]


def _erase_rectangle(image: Tensor, *box: float) -> None:
    """Fill `box` (x, y, width, height, as fractions of the side) with a random color."""
    x, y, width, height = (int(image.shape[-1] * fraction) for fraction in box)
    image[:, y : y + height, x : x + width] = torch.rand(len(image), 1, 1, device=image.device)


def _compress_and_realign(image: UInt8Image, rng: np.random.Generator) -> UInt8Image:
    side = len(image)
    zoom = rng.uniform(1, 2)
    enlarged = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    suffix, quality_flag = CODECS[rng.integers(len(CODECS))]
    _, encoded = cv2.imencode(
        suffix, enlarged[..., ::-1], [quality_flag, int(rng.integers(65, 96))]
    )
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    x, y = len(enlarged) * (0.5 + rng.normal(0, 0.006, 2))
    scale = len(enlarged) / side * rng.normal(1, 0.01)
    angle = rng.normal(0, 0.01)
    to_center = create_similarity_transform(1, -side / 2, -side / 2)
    return resample_square(
        decoded, create_similarity_transform(scale, x, y, angle) @ to_center, side
    )
