"""The Rec. 601 luma."""

import cv2
import numpy as np

from app.common.arrays import Array

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


def compute_luma(colors: Array) -> Array:
    """Return the luma of floating-point RGB or gray `colors`, shape (height, width)."""
    if colors.shape[2:] == (3,):
        return cv2.transform(colors, LUMA_WEIGHTS[None])
    return colors.reshape(colors.shape[:2])
