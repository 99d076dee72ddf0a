"""An attribute's slider, which also shows the start value, its interval and the trained range."""

from typing import override

from PySide6.QtCore import QLineF, QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QBrush, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSlider

from app.inference.rating import Rating
from app.models.manifest import Manifest
from app.ui.widgets.theme import get_color

HANDLE_RADIUS = 8
TRACK_Y = 14
TRACK_HEIGHT = 4
INTERVAL_HEIGHT = 20
RELATIVE_STEP_COUNT = 100  # in each direction
RELATIVE_EXTRA_DECIMALS = 4  # A coarser target would snap the handle, and reveal the start value.


class AttributeSlider(QSlider):
    """A custom-painted `QSlider`, which supplies the keyboard handling and accessibility.

    Its integer value counts steps of the attribute's last decimal digit. The methods and signals
    that are defined here use the attribute's units.

    In relative mode it conceals the rating. The start value is at the center, and the integer value
    is the percentage of the distance to the minimum or maximum, so every face has the same track.
    """

    target_changed = Signal(float)
    reset_requested = Signal()

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._attribute = manifest.attribute
        self._well_trained_range = manifest.well_trained_range
        self._steps_per_unit: int = 10**self._attribute.decimals
        self._start: float | None = None
        self._rating: Rating | None = None
        self._is_relative = False
        self.set_relative(is_relative=False)
        self.setFixedHeight(2 * TRACK_Y + self.fontMetrics().height())
        self.valueChanged.connect(self._emit_target_changed)

    def set_relative(self, *, is_relative: bool) -> None:
        """Switch the mode without emitting a signal. Call `set_values` afterwards."""
        self._is_relative = is_relative
        with QSignalBlocker(self):
            if is_relative:
                self.setRange(-RELATIVE_STEP_COUNT, RELATIVE_STEP_COUNT)
            else:
                self.setRange(
                    self._convert_to_steps(self._attribute.min_value),
                    self._convert_to_steps(self._attribute.max_value),
                )
        self.setPageStep(max(1, round((self.maximum() - self.minimum()) / 10)))
        self.update()

    def set_values(self, start: float | None, target: float, rating: Rating | None) -> None:
        """Display the values without emitting a signal. Without a rating, no handle is drawn."""
        if (start, rating) != (self._start, self._rating):
            self._start = start
            self._rating = rating
            self.update()
        step_count = self._convert_to_steps(target)
        if step_count != self.value():
            with QSignalBlocker(self):
                self.setValue(step_count)

    def get_value_position(self, value: float) -> QPointF:
        """Return the point on the track that represents `value`."""
        attribute = self._attribute
        if self._is_relative:
            fraction = (1 + self._convert_to_steps(value) / RELATIVE_STEP_COUNT) / 2
        else:
            fraction = (value - attribute.min_value) / (attribute.max_value - attribute.min_value)
        track = self._track_rect
        return QPointF(track.left() + fraction * track.width(), TRACK_Y)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(event.button() == Qt.MouseButton.LeftButton)
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            track = self._track_rect
            fraction = (event.position().x() - track.left()) / track.width()
            self.setValue(round(self.minimum() + fraction * (self.maximum() - self.minimum())))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        self.setSliderDown(False)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_requested.emit()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            if self._is_relative:
                self._draw_relative_track(painter)
            else:
                self._draw_track(painter)
            if self._start is not None and self._rating:
                self._draw_values(painter, self._start, self._rating)

    @property
    def _track_rect(self) -> QRectF:
        return QRectF(self.rect()).adjusted(HANDLE_RADIUS + 2, 0, -HANDLE_RADIUS - 2, 0)

    def _draw_track(self, painter: QPainter) -> None:
        """Draw the track, dotted outside the well-trained range, and label its ends."""
        min_value = self._attribute.min_value
        max_value = self._attribute.max_value
        low, high = self._well_trained_range
        color = get_color("track")
        painter.fillRect(self._get_range_rect(low, high, TRACK_HEIGHT), QBrush(color))
        painter.setPen(QPen(color, TRACK_HEIGHT, Qt.PenStyle.DotLine, Qt.PenCapStyle.FlatCap))
        painter.drawLine(self.get_value_position(low), self.get_value_position(min_value))
        painter.drawLine(self.get_value_position(high), self.get_value_position(max_value))
        self._draw_end_labels(painter, f"{min_value:g}", f"{max_value:g}")

    def _draw_relative_track(self, painter: QPainter) -> None:
        track = self._track_rect
        rect = QRectF(track.left(), TRACK_Y - TRACK_HEIGHT / 2, track.width(), TRACK_HEIGHT)
        painter.fillRect(rect, get_color("track"))
        self._draw_end_labels(painter, "Less", "More")

    def _draw_end_labels(self, painter: QPainter, left_text: str, right_text: str) -> None:
        painter.setPen(get_color("muted"))
        label_rect = QRectF(2, 2 * TRACK_Y, self.width() - 4, self.height())
        painter.drawText(label_rect, Qt.AlignmentFlag.AlignLeft, left_text)
        painter.drawText(label_rect, Qt.AlignmentFlag.AlignRight, right_text)

    def _draw_values(self, painter: QPainter, start: float, rating: Rating) -> None:
        target = self._convert_to_units(self.value())
        accent_color = get_color("accent")
        if not self._is_relative:
            interval_color = get_color("accent")
            interval_color.setAlpha(60)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(interval_color)
            interval_rect = self._get_range_rect(rating.low, rating.high, INTERVAL_HEIGHT)
            painter.drawRoundedRect(interval_rect, 5, 5)
        painter.fillRect(self._get_range_rect(start, target, TRACK_HEIGHT), accent_color)
        start_x = self.get_value_position(start).x()
        painter.setPen(QPen(get_color("text"), 1.5))
        painter.drawLine(QLineF(start_x, TRACK_Y - 7, start_x, TRACK_Y + 7))
        painter.setPen(QPen(accent_color, 3.5 if self.hasFocus() else 2))
        painter.setBrush(Qt.GlobalColor.white)
        radius = HANDLE_RADIUS - 0.5
        painter.drawEllipse(self.get_value_position(target), radius, radius)

    def _get_range_rect(self, first_value: float, second_value: float, height: float) -> QRectF:
        offset = QPointF(0, height / 2)
        first_corner = self.get_value_position(first_value) - offset
        second_corner = self.get_value_position(second_value) + offset
        return QRectF(first_corner, second_corner).normalized()

    def _convert_to_steps(self, value: float) -> int:
        if not self._is_relative:
            return round(value * self._steps_per_unit)
        if self._start is None:
            return 0
        change = value - self._start
        distance = self._get_distance_to_end(self._start, change)
        return round(RELATIVE_STEP_COUNT * change / distance) if distance else 0

    def _convert_to_units(self, step_count: int) -> float:
        if not self._is_relative:
            return step_count / self._steps_per_unit
        start = self._attribute.min_value if self._start is None else self._start
        if not step_count:
            return start
        change = self._get_distance_to_end(start, step_count) * step_count / RELATIVE_STEP_COUNT
        return round(start + change, self._attribute.decimals + RELATIVE_EXTRA_DECIMALS)

    def _get_distance_to_end(self, start: float, direction: float) -> float:
        if direction > 0:
            return self._attribute.max_value - start
        return start - self._attribute.min_value

    def _emit_target_changed(self, step_count: int) -> None:
        self.target_changed.emit(self._convert_to_units(step_count))
