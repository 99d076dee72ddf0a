"""Affine transforms of the plane, as (3, 3) matrices."""

import numpy as np

from app.common.arrays import AffineMatrix, Array, FloatArray


def create_similarity_transform(
    scale: float, x: float = 0, y: float = 0, angle: float = 0
) -> AffineMatrix:
    """Return a transform that scales, rotates by `angle` radians, then translates by (x, y)."""
    cosine = scale * np.cos(angle)
    sine = scale * np.sin(angle)
    return np.array([[cosine, -sine, x], [sine, cosine, y], [0, 0, 1]])


def transform_points(matrix: AffineMatrix, points: Array) -> FloatArray:
    """Apply `matrix` to (x, y) points of shape (..., 2)."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def get_scale(matrix: AffineMatrix) -> float:
    """Return the scale factor of a similarity transform."""
    return float(np.hypot(matrix[0, 0], matrix[1, 0]))


def convert_to_opencv_affine(matrix: AffineMatrix) -> FloatArray:
    """Return the (2, 3) equivalent for OpenCV, whose integer coordinates are pixel centers."""
    from_opencv = create_similarity_transform(1, 0.5, 0.5)
    to_opencv = create_similarity_transform(1, -0.5, -0.5)
    return np.asarray((to_opencv @ matrix @ from_opencv)[:2])
