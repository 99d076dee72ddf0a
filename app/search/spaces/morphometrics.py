"""Six shape measures of a handwritten digit, after Morpho-MNIST (Castro et al. 2019)."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from app.common.arrays import Array, BoolMask, FloatArray, UInt8Image

MEASURE_NAMES = ("area", "length", "thickness", "slant", "width", "height")
UPSCALE_FACTOR = 4
THRESHOLD_FRACTION = 0.5  # of the range from the darkest pixel to the brightest
OUTLIER_FRACTION = 0.01  # of the intensity, beyond each side of the bounding parallelogram


def measure_digit(digit: UInt8Image) -> FloatArray:
    """Return the measures of a bright digit on a dark background, in the order of MEASURE_NAMES.

    Args:
        digit: A gray image, shape (height, width) or (height, width, 1).

    Returns:
        The area in square pixels, the slant in radians, and the rest in pixels. All are 0 for a
        constant image.
    """
    gray = digit.reshape(digit.shape[:2]).astype(np.float32)
    darkest = gray.min()
    brightest = gray.max()
    if darkest == brightest:
        return np.zeros(len(MEASURE_NAMES))
    upscaled = cv2.resize(
        gray, None, fx=UPSCALE_FACTOR, fy=UPSCALE_FACTOR, interpolation=cv2.INTER_CUBIC
    )
    foreground = upscaled > darkest + THRESHOLD_FRACTION * (brightest - darkest)
    mask = foreground.astype(np.uint8)
    skeleton = skeletonize(foreground)
    edge_distances = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)

    # Background noise would widen the extents, so only the stroke and its soft edge have weight.
    kernel = np.ones((3, 3), np.uint8)
    rows, columns = np.nonzero(cv2.dilate(mask, kernel, iterations=UPSCALE_FACTOR))
    weights = (upscaled[rows, columns] - darkest).clip(min=0)
    covariance = np.cov(columns, rows, aweights=weights)
    shear = covariance[0, 1] / covariance[1, 1]
    return np.array(
        [
            foreground.sum() / UPSCALE_FACTOR**2,
            _measure_skeleton_length(skeleton) / UPSCALE_FACTOR,
            2 * edge_distances[skeleton].mean() / UPSCALE_FACTOR,
            np.arctan(-shear),
            _measure_extent(columns - shear * (rows - rows.mean()), weights) / UPSCALE_FACTOR,
            _measure_extent(rows, weights) / UPSCALE_FACTOR,
        ],
        dtype=float,
    )


def _measure_skeleton_length(skeleton: BoolMask) -> float:
    """Return the total length of the links between 8-connected pixels."""
    vertical_count = (skeleton[1:] & skeleton[:-1]).sum()
    horizontal_count = (skeleton[:, 1:] & skeleton[:, :-1]).sum()
    falling_count = (skeleton[1:, 1:] & skeleton[:-1, :-1]).sum()
    rising_count = (skeleton[1:, :-1] & skeleton[:-1, 1:]).sum()
    return float(vertical_count + horizontal_count + np.sqrt(2) * (falling_count + rising_count))


def _measure_extent(coordinates: Array, weights: Array) -> float:
    """Return the distance between the two weighted quantiles that OUTLIER_FRACTION sets."""
    order = np.argsort(coordinates)
    fractions = np.cumsum(weights[order]) / weights.sum()
    first, last = np.interp([OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], fractions, coordinates[order])
    return float(last - first)
