"""Fits how the average face's shape changes with the rating: the head generator's initial warp.

From few faces, a regression of the landmarks gives a far less noisy shape than a GAN does.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from app.common.arrays import Array
from app.faces import landmarks
from app.faces.face import HEAD_WINDOW, Face
from app.geometry.transforms import transform_points
from training.models.two_stage_generator import TEMPLATE_SIZE

RIGID_LANDMARKS = [33, 133, 362, 263, 168, 6, 197, 195]  # the eyes' corners, and the nose's bridge
LIPS, FEATURES = [13, 14], [2, 13, 61, 291]  # under the nose, the upper lip, the mouth's corners
NEAR_SIGMA, FAR_SIGMA = 0.045, 0.16  # in face coordinates: the radii of a landmark's influence


def fit_template(faces: Sequence[Face], values: Array, *, outline_only: bool) -> Array:
    """Return the flow per unit of `values`, controlling for pose and the gap between the lips."""
    average = np.mean([face.points for face in faces], axis=0)
    shapes = np.array([_align_rigid_points(face.points, average) for face in faces])
    gaps = np.linalg.norm(shapes[:, LIPS[0]] - shapes[:, LIPS[1]], axis=1)
    poses = [_compute_pose(face) for face in faces]
    fixed_features = shapes[:, FEATURES].reshape(len(faces), -1) * outline_only
    design_matrix = np.column_stack([values, gaps, poses, fixed_features, np.ones(len(faces))])
    displacements = np.linalg.lstsq(design_matrix, shapes.reshape(len(faces), -1))[0][0].reshape(
        -1, 2
    )

    cells = np.indices((TEMPLATE_SIZE, TEMPLATE_SIZE))[::-1].reshape(2, -1).T + 0.5
    positions = transform_points(HEAD_WINDOW.create_pixel_transform(TEMPLATE_SIZE), cells)
    squared = np.square(positions[:, None] - average).sum(axis=2)
    weights = np.exp(-squared / (2 * NEAR_SIGMA**2)) + 1e-3 * np.exp(-squared / (2 * FAR_SIGMA**2))
    flow = -(weights @ displacements) / (weights.sum(axis=1, keepdims=True) + 1e-9)
    flow = flow.T.reshape(2, TEMPLATE_SIZE, TEMPLATE_SIZE)
    return ((flow + flow[..., ::-1] * [[[-1]], [[1]]]) / 2).astype(np.float32)  # symmetric


def _align_rigid_points(points: Array, average: Array) -> Array:
    """Align by eyes and nose, because face coordinates also move with a smile."""
    matrix, _ = cv2.estimateAffinePartial2D(
        points[RIGID_LANDMARKS], average[RIGID_LANDMARKS], ransacReprojThreshold=9
    )
    return transform_points(np.asarray(matrix, np.float64), points)


def _compute_pose(face: Face) -> list[float]:
    (left, right), (top, chin) = face.mesh[landmarks.TEMPLES], face.mesh[[10, 152]]
    yaw, pitch = (axis[2] / np.linalg.norm(axis) for axis in (right - left, chin - top))
    return [yaw, yaw**2, pitch]
