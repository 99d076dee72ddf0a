"""Operations on batches of square images that both the networks and the data pipeline use."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from app.rendering.luma import LUMA_WEIGHTS

RGB_WEIGHTS: list[float] = LUMA_WEIGHTS.tolist()  # scalars need no copy to the device
MIN_DOWNSAMPLED_SIGMA = 2.5  # pixels: a broader blur is computed at half resolution


def convert_to_network_input(pixels: Tensor) -> Tensor:
    """Convert uint8 pixels of shape (n, h, w, c) to floats from 0 to 1 of shape (n, c, h, w)."""
    return pixels.permute(0, 3, 1, 2) / 255


def resize_planes(planes: Tensor, size: int) -> Tensor:
    """Resize planes of shape (n, c, side, side) bilinearly to (n, c, size, size)."""
    if planes.shape[-1] == size:
        return planes
    return functional.interpolate(planes, (size, size), mode="bilinear")


def apply_gaussian_blur(planes: Tensor, sigma: float) -> Tensor:
    """Blur planes of shape (..., side, side) with a standard deviation of `sigma` pixels.

    It uses two matrix products, which a CPU runs far faster than a separable convolution.
    """
    size = planes.shape[-1]
    if sigma >= MIN_DOWNSAMPLED_SIGMA and planes.ndim == 4 and size >= 64 and size % 2 == 0:
        # Downsampling and upsampling together add a variance of 1.
        half_sigma = (sigma**2 - 1) ** 0.5 / 2
        return resize_planes(
            apply_gaussian_blur(functional.avg_pool2d(planes, 2), half_sigma), size
        )
    index = torch.arange(size, device=planes.device, dtype=planes.dtype)
    distance = (index[:, None] - index).abs()
    weights = torch.exp(-0.5 * (distance / sigma) ** 2) * (distance <= math.ceil(4 * sigma))
    weights = weights / weights.sum(1, keepdim=True)
    return weights @ planes @ weights.T


def compute_luma(images: Tensor) -> Tensor:
    """Return the Rec. 601 luma, of shape (batch, 1, height, width)."""
    red, green, blue = images.split(1, 1)
    red_weight, green_weight, blue_weight = RGB_WEIGHTS
    return red_weight * red + green_weight * green + blue_weight * blue


def apply_depthwise_blur(planes: Tensor, sigma: float) -> Tensor:
    """Blur each plane by a Gaussian of `sigma` pixels, in single precision.

    Its cost grows with `sigma` and not with the side, so it suits small blurs of large images.
    """
    radius = math.ceil(2.5 * sigma)
    offsets = torch.arange(-radius, radius + 1, device=planes.device)
    kernel = torch.exp(-0.5 * (offsets / sigma) ** 2)
    # The batch is folded into the channels, which selects the fast depthwise kernel.
    padded = functional.pad(planes.float().flatten(0, 1)[None], (radius,) * 4, mode="replicate")
    kernel = (kernel / kernel.sum()).repeat(padded.shape[1], 1, 1, 1)
    with torch.autocast(planes.device.type, enabled=False):
        rows = functional.conv2d(padded, kernel, groups=len(kernel))
        return functional.conv2d(rows, kernel.mT, groups=len(kernel)).reshape(planes.shape)
