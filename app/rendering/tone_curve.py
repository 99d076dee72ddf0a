"""The tone curve of a toned monochrome photo, such as a sepia print.

The color of such a photo is a function of its luma. An edit may move a pixel only along that
curve: desaturated hair would otherwise look blue beside the rest of the print.
"""

import cv2
import numpy as np

from app.common.arrays import Array, FloatField, UInt8Image
from app.rendering.luma import compute_luma

type ToneCurve = FloatField  # RGB from 0 to 1 at evenly spaced lumas from 0 to 1, shape (1, n, 3)

SAMPLE_SIZE = 64  # the side of the crop that a curve is fitted to
BIN_COUNT = 64
MIN_BIN_PIXELS = 4
MIN_CHROMA = 1.0  # in 8-bit levels: every edit keeps a neutral photo neutral without a curve
RESIDUAL_PERCENTILE = 95
# In 8-bit levels, at that percentile. Toned JPEGs stay below 6, and color portraits above 8.
MAX_RESIDUAL = 7.0


def fit_tone_curve(crop: UInt8Image) -> ToneCurve | None:
    """Return the curve that the pixels of `crop` lie on, or None for a color or a neutral photo."""
    colors = crop.astype(np.float32)
    luma = compute_luma(colors).ravel()
    chroma = colors.reshape(-1, 3).T - luma
    bin_indices = (luma * (BIN_COUNT / 256)).astype(np.intp)
    counts = np.bincount(bin_indices)
    is_used = counts >= MIN_BIN_PIXELS
    bin_lumas, *bin_chromas = (
        np.bincount(bin_indices, values)[is_used] / counts[is_used] for values in (luma, *chroma)
    )

    def interpolate_chroma(lumas: Array) -> Array:
        # Beyond the tones of the crop, the curve runs to neutral black and white.
        knots = np.r_[-1, bin_lumas, 256]
        return np.array([np.interp(lumas, knots, np.r_[0, means, 0]) for means in bin_chromas])

    residuals = np.abs(chroma - interpolate_chroma(luma)).max(axis=0)
    is_neutral = np.abs(bin_chromas).max() < MIN_CHROMA
    if is_neutral or np.percentile(residuals, RESIDUAL_PERCENTILE) > MAX_RESIDUAL:
        return None
    levels = np.arange(256)
    return np.ascontiguousarray((levels + interpolate_chroma(levels)).T[None] / 255, np.float32)


def project_onto_tone_curve(pixels: Array, deltas: list[Array], curve: ToneCurve) -> list[Array]:
    """Return the changes along `curve` that have the same luma as `deltas`.

    Args:
        pixels: 8-bit or 16-bit RGB. Each keeps its own offset from the curve.
        deltas: A plane for each channel, on the scale of `pixels`.
        curve: The photo's tone curve.
    """
    max_value = np.iinfo(pixels.dtype).max
    to_index = (curve.shape[1] - 1) / max_value
    luma = compute_luma(pixels.astype(np.float32))
    row_indices = np.zeros_like(luma)
    before, after = (
        cv2.remap(
            curve, lumas * to_index, row_indices, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        for lumas in (luma, luma + compute_luma(cv2.merge(deltas)))
    )
    return list(cv2.split((after - before) * max_value))
