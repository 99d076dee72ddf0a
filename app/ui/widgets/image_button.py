"""An image that is scaled to fit its widget, and that can be clicked."""

from typing import cast, override

import cv2
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from app.common.arrays import UInt8Image
from app.ui.support.qimage import wrap_as_qimage
from app.ui.widgets.theme import get_color

OUTLINE_WIDTH = 3
MARGIN = 4 * OUTLINE_WIDTH  # The widget exceeds its image by this much in each direction.
MIN_CUBIC_SCALE = 0.7  # Below this scale, cubic interpolation aliases.


class ImageButton(QAbstractButton):
    """Displays an image, centered and with its aspect ratio."""

    def __init__(self, accessible_name: str, *, is_clickable: bool = False) -> None:
        super().__init__()
        self.pixels: UInt8Image | None = None
        self._scaled_pixels: UInt8Image | None = None
        self.setAccessibleName(accessible_name)
        self.setEnabled(is_clickable)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        if is_clickable:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    @property
    def displayed_size(self) -> int:
        """The longer side of the painted image in logical pixels, or 0 before it is painted."""
        if self._scaled_pixels is None:
            return 0
        return round(max(self._scaled_pixels.shape[:2]) / self.devicePixelRatioF())

    def set_pixels(self, pixels: UInt8Image | None) -> None:
        """Display an sRGB or grayscale image, or nothing if `pixels` is None."""
        if pixels is not self.pixels:
            self.pixels = pixels
            self._scaled_pixels = None
            self.update()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(72, 72)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self.pixels is None:
            return
        pixel_ratio = self.devicePixelRatioF()
        height, width = self.pixels.shape[:2]
        scale = pixel_ratio * min(
            (self.width() - MARGIN) / width, (self.height() - MARGIN) / height
        )
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if self._scaled_pixels is None or self._scaled_pixels.shape[1::-1] != size:
            interpolation = cv2.INTER_AREA if scale < MIN_CUBIC_SCALE else cv2.INTER_CUBIC
            self._scaled_pixels = cast(
                UInt8Image, cv2.resize(self.pixels, size, interpolation=interpolation)
            )
        rect = QRectF(0, 0, size[0] / pixel_ratio, size[1] / pixel_ratio)
        rect.moveTo((self.width() - rect.width()) // 2, (self.height() - rect.height()) // 2)
        with QPainter(self) as painter:
            painter.drawImage(rect, wrap_as_qimage(self._scaled_pixels))
            # There is no hover outline: a stationary pointer would bias the answer to its side.
            if self.isDown():
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(get_color("accent"), OUTLINE_WIDTH))
                offset = OUTLINE_WIDTH
                painter.drawRoundedRect(rect.adjusted(-offset, -offset, offset, offset), 4, 4)
