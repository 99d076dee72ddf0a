"""Fits the HDR gain map of a JPEG file to an edit.

A gain map is a second image of the scene, so an unchanged one would show the unedited face's
outline on an HDR display. Cameras derive the gain mostly from brightness. It is therefore split
into a curve of the base image's brightness and a residual. The curve is applied to the edited
image, and the residual loses its detail where the image changed.
"""

import io

import cv2
import numpy as np
import pyvips

from app.common.arrays import Array
from app.imaging import libvips
from app.imaging.decoders.stored_image import MAX_PIXELS
from app.imaging.extras import GainMap
from app.imaging.metadata import jpeg

QUALITY = 95
CURVE_SIGMA = 3  # in 8-bit levels
FULL_CHANGE = 6  # the change, in 8-bit levels, at which none of the residual's detail is left
RESIDUAL_SIGMA_FRACTION = 0.02  # of the long side of the changed area
_LEVEL_COUNT = 256


def open_gain_map(stream: bytes) -> pyvips.Image | None:
    """Decode a gain map's JPEG stream, or return None if it is damaged or unsupported."""
    try:
        image = pyvips.Image.jpegload_buffer(stream, fail_on="truncated")
        if image.width * image.height > MAX_PIXELS or image.bands not in (1, 3):
            return None
        return image.copy_memory()
    except pyvips.Error:
        return None


def encode_gain_map(gain_map: GainMap, pixels: Array, max_size: int) -> bytes | None:
    """Return the JPEG stream of an upright gain map that fits `pixels`, or None if it is damaged.

    Args:
        gain_map: The source's gain map.
        pixels: The edited pixels, of the shape of `gain_map.base_pixels`.
        max_size: The long side of the export, in pixels, which the gain map does not exceed.
    """
    image = open_gain_map(gain_map.stream)
    if image is None:
        return None
    gain = libvips.apply_orientation(libvips.convert_from_vips(image), gain_map.orientation)
    is_changed = _fit_gain(gain, gain_map.base_pixels, pixels)
    has_same_layout = gain_map.orientation == 1 and max(gain.shape[:2]) <= max_size
    # EXIF is dropped below, because it could hold a location.
    if has_same_layout and not is_changed and jpeg.EXIF_PREFIX not in gain_map.stream:
        return gain_map.stream
    image = libvips.shrink_image(libvips.convert_to_vips(gain), max_size)
    content = image.jpegsave_buffer(Q=QUALITY, keep="none")
    segments = [
        segment
        for _, segment in jpeg.iterate_segments(io.BytesIO(gain_map.stream))
        if segment.kind in (jpeg.APP0, jpeg.APP1, jpeg.APP2)
        and not segment.payload.startswith(jpeg.EXIF_PREFIX)
    ]
    return b"".join(jpeg.split_encoded_image(content, segments))


def _fit_gain(gain: Array, base_pixels: Array, edited_pixels: Array) -> bool:
    """Update the 8-bit `gain` in place, and return whether the two images differ."""
    if np.may_share_memory(base_pixels, edited_pixels):
        return False
    height, width, channel_count = base_pixels.shape
    difference = cv2.absdiff(base_pixels, edited_pixels).reshape(height, -1)
    left, top, changed_width, changed_height = cv2.boundingRect(difference)
    if not changed_width:
        return False
    gain_rows, rows = _map_range(top, top + changed_height, height, gain.shape[0])
    right = -(-(left + changed_width) // channel_count)
    gain_columns, columns = _map_range(left // channel_count, right, width, gain.shape[1])
    target = gain[gain_rows, gain_columns]
    before = _compute_levels(base_pixels[rows, columns], target.shape)
    after = _compute_levels(edited_pixels[rows, columns], target.shape)
    for channel in range(target.shape[2]):
        fitted = _fit_channel(target[..., channel], before[..., channel], after[..., channel])
        target[..., channel] = np.clip(np.rint(fitted), 0, _LEVEL_COUNT - 1)
    return True


def _map_range(start: int, stop: int, size: int, gain_size: int) -> tuple[slice, slice]:
    """Return the gain map indices that cover an image range, and the image indices under them."""
    gain_start = start * gain_size // size
    gain_stop = -(-stop * gain_size // size)
    return slice(gain_start, gain_stop), slice(
        gain_start * size // gain_size, -(-gain_stop * size // gain_size)
    )


def _compute_levels(pixels: Array, shape: tuple[int, ...]) -> Array:
    """Resample 8-bit pixels to `shape`, which has one channel for brightness or three for color."""
    levels = np.atleast_3d(cv2.resize(pixels, (shape[1], shape[0]), interpolation=cv2.INTER_AREA))
    if levels.shape[2] > shape[2]:
        levels = np.atleast_3d(cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY))
    return np.broadcast_to(levels, shape)


def _fit_channel(gain: Array, before: Array, after: Array) -> Array:
    """Return the gain for the levels `after`, given the `gain` of the levels `before`."""
    levels = np.arange(_LEVEL_COUNT)
    counts = np.bincount(before.ravel(), minlength=_LEVEL_COUNT)
    sums = np.bincount(before.ravel(), gain.ravel(), _LEVEL_COUNT)
    kernel = np.exp(-0.5 * ((levels[counts > 0, None] - levels) / CURVE_SIGMA) ** 2)
    weights = kernel @ counts
    # Each point is the local mean of both coordinates, so that the curve is unbiased at its ends.
    curve = np.interp(levels, kernel @ (counts * levels) / weights, kernel @ sums / weights)
    curve = curve.astype(np.float32)

    residual = gain - curve[before]
    sigma = max(1, RESIDUAL_SIGMA_FRACTION * max(gain.shape))
    kernel_size = (2 * round(2 * sigma) + 1,) * 2
    detail = residual - cv2.blur(cv2.blur(residual, kernel_size), kernel_size)
    change = cv2.blur(np.abs(after.astype(np.float32) - before), (3, 3))
    return curve[after] + residual - np.minimum(change / FULL_CHANGE, 1) * detail
