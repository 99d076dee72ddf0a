"""Conversion between NumPy and libvips images, and control of libvips's operation cache."""

import contextlib
import threading

import numpy as np
import pyvips

from app.common.arrays import Array, IntegerImage

PROFILE_FIELD = "icc-profile-data"
# The key is (color channel count, bits per channel).
INTERPRETATIONS = {(1, 8): "b-w", (1, 16): "grey16", (3, 8): "srgb", (3, 16): "rgb16"}
_DTYPES = {"uchar": np.uint8, "ushort": np.uint16, "float": np.float32}


class _CacheSuspension(contextlib.ContextDecorator):
    """Disables the operation cache while any thread is inside, then restores its size."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._previous_size = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._previous_size = pyvips.cache_get_max()
                pyvips.cache_set_max(0)
            self._depth += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                pyvips.cache_set_max(self._previous_size)


# The cache would keep every photo of a batch in memory, and its file open. Its size is global to
# the process, which may be a caller's, so it is disabled only during Facedial's own operations.
# Decorate each function that builds and evaluates a libvips pipeline.
suspend_operation_cache = _CacheSuspension()


def convert_to_vips(pixels: IntegerImage, profile: bytes | None = None) -> pyvips.Image:
    """Wrap gray or RGB pixels, with or without alpha, and attach the ICC `profile` if given."""
    color_channel_count = 1 if pixels.shape[2] < 3 else 3
    interpretation = INTERPRETATIONS[color_channel_count, 8 * pixels.itemsize]
    image = pyvips.Image.new_from_array(pixels, interpretation=interpretation).copy()
    set_blob_field(image, PROFILE_FIELD, profile)
    return image


def convert_from_vips(image: pyvips.Image) -> IntegerImage:
    """Evaluate `image` into a new array of shape (height, width, channels)."""
    dtype = _DTYPES[image.format]
    # NumPy requests huge pages, which fill faster than the memory that libvips allocates.
    pixels: IntegerImage = np.empty((image.height, image.width, image.bands), dtype)
    target = pyvips.Image.new_from_memory(
        pixels.data, image.width, image.height, image.bands, image.format
    )
    image.write(target)
    return pixels


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """Return `pixels` turned upright by an EXIF `orientation`. An invalid one is ignored."""
    if not 2 <= orientation <= 8:
        return pixels
    image = pyvips.Image.new_from_array(pixels).copy()
    image.set_type(pyvips.GValue.gint_type, "orientation", orientation)
    return convert_from_vips(image.autorot())


def get_blob_field(image: pyvips.Image, field_name: str) -> bytes | None:
    """Return a binary metadata field of `image`, or None if it has no such field."""
    return bytes(image.get(field_name)) if image.get_typeof(field_name) else None


def set_blob_field(image: pyvips.Image, field_name: str, value: bytes | None) -> None:
    """Set a binary metadata field of `image` in place, unless `value` is None or empty."""
    if value:
        image.set_type(pyvips.GValue.blob_type, field_name, value)


def shrink_image(image: pyvips.Image, max_size: int | None) -> pyvips.Image:
    """Downscale `image` so that its long side has at most `max_size` pixels, if that is given."""
    long_side = max(image.width, image.height)
    if not max_size or long_side <= max_size:
        return image
    scale = max_size / long_side
    if not image.hasalpha():
        return image.resize(scale)
    return image.premultiply().resize(scale).unpremultiply().rint().cast(image.format)


def format_vips_error(error: pyvips.Error) -> str:
    """Return the cause of `error` in one line, without the names of libvips operations."""
    first_line = (error.detail or error.message).strip().splitlines()[0]
    return str(first_line.rpartition(": ")[2])
