"""Resampling of coarse planes, such as edit fields, onto the pixels of an image."""

from collections.abc import Callable

import cv2
import numpy as np

from app.common.arrays import AffineMatrix, Array
from app.geometry.rectangles import EMPTY_RECT, Rect
from app.geometry.transforms import (
    convert_to_opencv_affine,
    create_similarity_transform,
    get_scale,
    transform_points,
)

MAX_BILINEAR_SCALE = 2  # pixels per cell: up to this, bilinear samples do not show the grid


class FieldSampler:
    """Samples planes at image pixels, given the transform `to_pixels` from cells to pixels."""

    def __init__(self, to_pixels: AffineMatrix) -> None:
        self._to_pixels = to_pixels
        self._scale = get_scale(to_pixels)
        # Resizing is seven times as fast as an affine warp, so the warp runs on a coarser grid.
        self._stride = max(1, int(self._scale / 2))
        self._from_coarse_grid = convert_to_opencv_affine(
            np.linalg.inv(to_pixels) @ create_similarity_transform(self._stride)
        )

    def compute_nonzero_bounds(self, *planes: Array) -> Rect:
        """Return the pixel rectangle outside which all `planes` are zero."""
        x, y, width, height = cv2.boundingRect(np.any(planes, axis=0).view(np.uint8))
        if not width:
            return EMPTY_RECT
        corners = [(u, v) for u in (x - 1, x + width + 1) for v in (y - 1, y + height + 1)]
        points = transform_points(self._to_pixels, np.array(corners))
        bounds = np.concatenate([np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))])
        return Rect(*bounds.astype(int).tolist())

    def create_band_clipper(self, *planes: Array) -> Callable[[Rect], Rect]:
        """Return a function that clips a band of rows to the columns where `planes` are nonzero."""
        nonzero_cells = np.argwhere(np.any(planes, axis=0))[:, ::-1] + 0.5
        x, y = transform_points(self._to_pixels, nonzero_cells).T
        margin = 2 * self._scale + 2

        def clip_band(band: Rect) -> Rect:
            columns = x[(y > band.top - margin) & (y < band.bottom + margin)]
            left = int(columns.min() - margin) if len(columns) else 0
            right = int(columns.max() + margin) if len(columns) else 0
            return band.intersect_rect(band._replace(left=left, right=right))

        return clip_band

    def apply_antialiasing(self, plane: Array) -> Array:
        """Return `plane`, blurred over one pixel if the pixels are larger than its cells."""
        kernel_size = 2 * int(0.6 / self._scale + 0.25) + 1
        if kernel_size == 1:
            return plane
        return cv2.GaussianBlur(plane, (kernel_size, kernel_size), 0.45 / self._scale)

    def sample_plane(self, plane: Array, rect: Rect, *, is_fine: bool = False) -> Array:
        """Return the samples of `plane` in `rect`, shape (rect.height, rect.width).

        They are bilinear, except that a plane that `is_fine` is enlarged bicubically, which does
        not show its grid.
        """
        interpolation = cv2.INTER_LINEAR
        if is_fine and self._scale > MAX_BILINEAR_SCALE:
            interpolation = cv2.INTER_CUBIC
        stride = self._stride
        margin = 1 if stride > 1 else 0
        left, top = (start // stride - margin for start in rect[:2])
        right, bottom = ((end - 1) // stride + 1 + margin for end in rect[2:])
        matrix = self._from_coarse_grid.copy()
        matrix[:, 2] += matrix[:, :2] @ (left, top)
        coarse_samples = cv2.warpAffine(
            plane,
            matrix,
            (right - left, bottom - top),
            flags=interpolation | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if stride == 1:
            return coarse_samples
        sampled_rect = Rect(left * stride, top * stride, right * stride, bottom * stride)
        samples = cv2.resize(coarse_samples, None, fx=stride, fy=stride)
        return samples[rect.get_slices_in(sampled_rect)]
