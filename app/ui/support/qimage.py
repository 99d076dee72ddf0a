"""Conversion of NumPy images to `QImage`."""

import numpy as np
from PySide6.QtGui import QImage

from app.common.arrays import UInt8Image

FORMAT_BY_CHANNEL_COUNT = {
    1: QImage.Format.Format_Grayscale8,
    3: QImage.Format.Format_RGB888,
    4: QImage.Format.Format_RGBA8888,
}


def wrap_as_qimage(pixels: UInt8Image, *, is_opaque: bool = False) -> QImage:
    """Return a `QImage` that shares the memory of `pixels`, which must outlive it.

    Args:
        pixels: Shape (height, width), or (height, width, channels) with 1, 3 or 4 channels.
        is_opaque: Whether a fourth channel is padding instead of alpha, which paints faster.
    """
    height, width, channel_count = np.atleast_3d(pixels).shape
    image_format = FORMAT_BY_CHANNEL_COUNT[channel_count]
    if is_opaque and channel_count == 4:
        image_format = QImage.Format.Format_RGBX8888
    return QImage(pixels.data, width, height, pixels.strides[0], image_format)
