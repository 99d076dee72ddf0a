"""A plot of the posterior samples over the prior's, and of the spread after each answer."""

from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from app.common.arrays import FloatArray
from app.ui.search.view_model import EstimateViewModel
from app.ui.widgets.theme import get_color

MAX_POINT_COUNT = 400
MIN_EXTENT = 1e-9  # The samples of a directory of identical images coincide.
MIN_AXIS_ANSWER_COUNT = 20  # The horizontal axis of the spread curve spans at least this.


class PosteriorPlot(QWidget):
    """A scatter plot of the first two dimensions, above the curve of the relative spread."""

    def __init__(self) -> None:
        super().__init__(accessibleName="What is still possible")
        self.setMinimumHeight(190)
        self.setMaximumHeight(250)
        self._estimate: EstimateViewModel | None = None

    def show_estimate(self, estimate: EstimateViewModel) -> None:
        """Plot `estimate`."""
        self._estimate = estimate
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self._estimate is None:
            return
        line_height = self.fontMetrics().height() + 4
        curve_rect = QRectF(0, self.height() - 3.2 * line_height, self.width(), 2.2 * line_height)
        scatter_rect = QRectF(0, 0, self.width(), curve_rect.top() - 1.4 * line_height)
        with QPainter(self) as painter:
            for rect, draw_plot in ((scatter_rect, _draw_samples), (curve_rect, _draw_spreads)):
                painter.fillRect(rect, get_color("window"))
                caption = draw_plot(painter, rect, self._estimate)
                caption_rect = QRectF(0, rect.bottom(), rect.width(), line_height)
                painter.setPen(get_color("muted"))
                painter.drawText(caption_rect, Qt.AlignmentFlag.AlignVCenter, caption)


def _draw_samples(painter: QPainter, rect: QRectF, estimate: EstimateViewModel) -> str:
    """Draw the scatter plot, and return its caption."""
    stride = len(estimate.prior_samples) // MAX_POINT_COUNT + 1
    prior_points = estimate.prior_samples[::stride, :2]
    posterior_points = estimate.posterior_samples[::stride, :2]
    if prior_points.shape[1] == 1:  # Vertical jitter keeps one-dimensional samples distinguishable.
        jitter = np.random.default_rng(0).random((len(prior_points), 1))
        prior_points = np.hstack([prior_points, jitter])
        posterior_points = np.hstack([posterior_points, jitter])
    minimum = prior_points.min(axis=0)
    extent = np.maximum(np.ptp(prior_points, axis=0), MIN_EXTENT)
    for points, color_name in ((prior_points, "border"), (posterior_points, "accent")):
        painter.setPen(QPen(get_color(color_name), 3))
        painter.drawPoints(_map_to_rect(((points - minimum) / extent).clip(0, 1), rect))
    names = estimate.dimension_names
    return f"{names[0]} across, {names[1]} up" if len(names) > 1 else names[0]


def _draw_spreads(painter: QPainter, rect: QRectF, estimate: EstimateViewModel) -> str:
    """Draw the spread as a fraction of the prior's, and return the caption."""
    fractions = np.maximum(estimate.spreads, MIN_EXTENT) / max(estimate.spreads[0], MIN_EXTENT)
    x_values = np.arange(len(fractions)) / max(len(fractions) - 1, MIN_AXIS_ANSWER_COUNT)
    points = np.column_stack([x_values, fractions / fractions.max()])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(get_color("accent"), 2))
    painter.drawPolyline(_map_to_rect(points, rect))
    return f"Uncertainty: {fractions[-1]:.0%} of the start"


def _map_to_rect(unit_points: FloatArray, rect: QRectF) -> QPolygonF:
    """Map points of shape (n, 2) from the unit square, with y up, into `rect`."""
    inner = rect.adjusted(4, 4, -4, -4)
    points = unit_points * (inner.width(), -inner.height()) + (inner.left(), inner.bottom())
    return QPolygonF([QPointF(x, y) for x, y in points.tolist()])
