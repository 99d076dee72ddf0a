"""Anti-aliased crops, and the image pyramid."""

import threading

import cv2

from app.common.arrays import AffineMatrix, Array
from app.geometry.rectangles import compute_clipped_bounds
from app.geometry.transforms import (
    convert_to_opencv_affine,
    create_similarity_transform,
    get_scale,
)


def downsample_by_power_of_two(image: Array, max_factor: float) -> tuple[Array, int]:
    """Halve `image` repeatedly, which is OpenCV's fastest area filter.

    Each halving drops an odd last row or column. Halving stops when a side has one pixel.

    Returns:
        The downsampled image, and the factor: the largest feasible power of 2 up to `max_factor`.
    """
    factor = 1
    while 2 * factor <= max_factor and min(image.shape[:2]) > 1:
        height, width = (length // 2 for length in image.shape[:2])
        even_image = image[: 2 * height, : 2 * width]
        image = cv2.resize(even_image, (width, height), interpolation=cv2.INTER_AREA)
        factor *= 2
    return image, factor


class ImagePyramid:
    """An image at successively halved resolutions, computed on demand. It is thread-safe."""

    def __init__(self, image: Array) -> None:
        self._levels = [image]
        self._lock = threading.Lock()

    def get_level(self, index: int) -> Array:
        """Return the image halved `index` times. Level 0 is the original."""
        with self._lock:
            while len(self._levels) <= index:
                self._levels.append(downsample_by_power_of_two(self._levels[-1], 2)[0])
            return self._levels[index]

    def find_smallest_level(self, min_long_side: float) -> Array:
        """Return the smallest level whose long side has at least `min_long_side` pixels.

        If the original is smaller than that, return the original.
        """
        index = 0
        level = self.get_level(index)
        while max(level.shape[:2]) // 2 >= min_long_side and min(level.shape[:2]) > 1:
            index += 1
            level = self.get_level(index)
        return level


def resample_square(image: Array, to_image: AffineMatrix, size: int) -> Array:
    """Return an anti-aliased square crop. Edge pixels are replicated outside the image.

    Args:
        image: The source, of shape (height, width[, channels]).
        to_image: A similarity transform from the crop's pixel coordinates to the image's.
        size: The side of the crop, in pixels.
    """
    scale = get_scale(to_image)
    bounds = compute_clipped_bounds(to_image, size, image.shape, margin=2 * scale + 2)
    source, factor = downsample_by_power_of_two(
        image[bounds.top : bounds.bottom, bounds.left : bounds.right], scale / 1.5
    )
    to_source = (
        create_similarity_transform(1 / factor)
        @ create_similarity_transform(1, -bounds.left, -bounds.top)
        @ to_image
    )
    # OpenCV averages much faster by an integer factor, and cubic sampling covers the remainder.
    factor = min(int(scale / factor + 0.6), *source.shape[:2])
    if factor > 1:
        source = cv2.resize(
            source, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA
        )
        to_source = create_similarity_transform(1 / factor) @ to_source
    return cv2.warpAffine(
        source,
        convert_to_opencv_affine(to_source),
        (size, size),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
