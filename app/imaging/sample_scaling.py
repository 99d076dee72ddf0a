"""Conversion of a file's samples to full-range values, with straight alpha."""

import numpy as np

from app.common.arrays import Array
from app.imaging.decoders.stored_image import COLOR_CHANNEL_COUNTS, StoredImage

_LIMITED_RANGE = (16, 235)  # black and white at 8 bits
_MAX_FLOAT_SAMPLE = 65504  # the largest half float; it keeps infinities out of the tone curve


def normalize_samples(image: StoredImage) -> Array:
    """Return the color channels, then any alpha, as full-range uint8 or uint16, or as float32."""
    samples = image.samples
    color_channel_count = COLOR_CHANNEL_COUNTS[image.color_model]
    if samples.shape[2] < color_channel_count or not samples.size:
        raise ValueError(f"the {image.color_model} samples have the shape {samples.shape}")
    if image.alpha_index is None:
        samples = samples[..., :color_channel_count]
    elif samples.shape[2] > color_channel_count + 1:
        samples = samples[..., [*range(color_channel_count), image.alpha_index]]

    if samples.dtype.kind == "f":
        samples = samples.clip(-_MAX_FLOAT_SAMPLE, _MAX_FLOAT_SAMPLE).astype(np.float32, copy=False)
        samples[np.isnan(samples)] = 0
    else:
        bit_depth = image.bit_depth or 8 * samples.itemsize
        if bit_depth > 16:
            samples = (samples >> (bit_depth - 16)).astype(np.uint16)
            bit_depth = 16
        if image.is_limited_range:
            colors = _expand_range(samples[..., :color_channel_count], bit_depth, is_limited=True)
            alpha = _expand_range(samples[..., color_channel_count:], bit_depth, is_limited=False)
            samples = np.dstack([colors, alpha])
        elif bit_depth != 8 * samples.itemsize:
            samples = _expand_range(samples, bit_depth, is_limited=False)

    if image.alpha_index is not None and image.matte is not None and image.color_model != "lab":
        samples = _remove_matte(samples, image.matte)
    return np.ascontiguousarray(samples)


def _expand_range(samples: Array, bit_depth: int, *, is_limited: bool) -> Array:
    """Scale samples with `bit_depth` significant bits to the full range of 8 or 16 bits."""
    dtype = np.uint8 if bit_depth <= 8 else np.uint16
    levels = np.arange(np.iinfo(samples.dtype).max + 1)
    input_range = np.ldexp(_LIMITED_RANGE, bit_depth - 8) if is_limited else (0, 2**bit_depth - 1)
    table = np.rint(np.interp(levels, input_range, (0, np.iinfo(dtype).max))).astype(dtype)
    return table[samples]


def _remove_matte(samples: Array, matte: int) -> Array:
    """Undo the blending of the colors with a background of level `matte`, 0 or 1."""
    is_float = samples.dtype.kind == "f"
    max_value = 1 if is_float else np.iinfo(samples.dtype).max
    result = samples.copy()
    for row in result:
        is_translucent = (row[:, -1] > 0) & (row[:, -1] < max_value)
        opacity = row[is_translucent, -1:] / max_value
        colors = (row[is_translucent, :-1] - matte * max_value * (1 - opacity)) / opacity
        row[is_translucent, :-1] = colors if is_float else np.rint(colors).clip(0, max_value)
    return result
