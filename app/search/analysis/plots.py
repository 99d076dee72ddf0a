"""The plots of a report, as inline SVG. Their colors come from the page's style sheet."""

import math
from collections.abc import Sequence
from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from app.search.analysis.markup import Markup, join_markup, render_markup
from app.search.analysis.statistics import Interval

WIDTH = 320
LABEL_WIDTH = 96
MAX_LABEL_LENGTH = 14
MARGIN = 16
TITLE_HEIGHT = 26
AXIS_HEIGHT = 24
ROW_HEIGHT = 15
CURVE_HEIGHT = 150
MAX_TICK_INTERVAL_COUNT = 4


class PlotRow(NamedTuple):
    """One labeled interval. `style` holds the CSS classes of its marks."""

    label: str
    interval: Interval
    style: str


class Curve(NamedTuple):
    """One value for each step, from step 1. `style` holds the CSS classes of its line."""

    label: str
    values: Sequence[float]
    style: str


def draw_interval_plot(
    title: str, rows: Sequence[PlotRow], reference: float | None = None
) -> Markup:
    """Return a plot with a point and a horizontal bar per row, and a line at `reference`."""
    values = [value for row in rows for value in row.interval if value is not None]
    if not values:
        return Markup()
    ticks = _compute_ticks(values if reference is None else [*values, reference])
    bottom = TITLE_HEIGHT + ROW_HEIGHT * len(rows)

    def convert_to_x(value: float) -> float:
        return round(float(np.interp(value, ticks[[0, -1]], [LABEL_WIDTH, WIDTH - MARGIN])), 1)

    marks = []
    for tick in ticks:
        x = convert_to_x(tick)
        marks.append(t'<path class="grid" d="M{x} {TITLE_HEIGHT}V{bottom}"/>')
        marks.append(t'<text x="{x}" y="{bottom + 14}" text-anchor="middle">{tick:g}</text>')
    if reference is not None:
        x = convert_to_x(reference)
        marks.append(t'<path class="reference" d="M{x} {TITLE_HEIGHT}V{bottom}"/>')
    for index, (label, (value, low, high), style) in enumerate(rows):
        y = TITLE_HEIGHT + ROW_HEIGHT * (index + 0.5)
        text = label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"
        marks.append(t'<g class="{style}"><title>{label}</title>')
        marks.append(t'<text x="{LABEL_WIDTH - 6}" y="{y + 4}" text-anchor="end">{text}</text>')
        if low is not None and high is not None:
            marks.append(t'<path d="M{convert_to_x(low)} {y}H{convert_to_x(high)}"/>')
        if value is not None:
            marks.append(t'<circle cx="{convert_to_x(value)}" cy="{y}" r="3"/>')
        marks.append(t"</g>")
    return _wrap_plot(title, bottom + AXIS_HEIGHT, marks)


def draw_curve_plot(title: str, curves: Sequence[Curve]) -> Markup:
    """Return a plot of non-negative values against the step number."""
    y_ticks = _compute_ticks([0, *(max(curve.values) for curve in curves)])
    x_ticks = _compute_ticks([0, MAX_TICK_INTERVAL_COUNT, *(len(each.values) for each in curves)])
    left = 2.5 * MARGIN
    right = WIDTH - MARGIN
    bottom = TITLE_HEIGHT + CURVE_HEIGHT
    marks = []
    for tick, y in zip(y_ticks, np.linspace(bottom, TITLE_HEIGHT, len(y_ticks)), strict=True):
        marks.append(t'<path class="grid" d="M{left} {y:.1f}H{right}"/>')
        marks.append(t'<text x="{left - 6}" y="{y + 4:.1f}" text-anchor="end">{tick:g}</text>')
    for tick, x in zip(x_ticks, np.linspace(left, right, len(x_ticks)), strict=True):
        marks.append(t'<text x="{x:.1f}" y="{bottom + 14}" text-anchor="middle">{tick:g}</text>')
    for label, values, style in curves:
        xs = np.interp(np.arange(1, len(values) + 1), x_ticks[[0, -1]], [left, right])
        ys = np.interp(values, y_ticks[[0, -1]], [bottom, TITLE_HEIGHT])
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        marks.append(t'<g class="{style}"><title>{label}</title><polyline points="{points}"/></g>')
    return _wrap_plot(title, bottom + AXIS_HEIGHT, marks)


def _wrap_plot(title: str, height: int, marks: Sequence[Template]) -> Markup:
    return render_markup(
        t'<svg viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" aria-label="{title}">'
        t'<text class="title" x="0" y="14">{title}</text>{join_markup(marks)}</svg>'
    )


def _compute_ticks(values: Sequence[float]) -> np.ndarray:
    """Return at least two round, evenly spaced numbers that span `values`."""
    min_step = (max(values) - min(values) or 1) / MAX_TICK_INTERVAL_COUNT
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(factor for factor in (1, 2, 5, 10) if factor * magnitude >= min_step) * magnitude
    first_index = math.floor(min(values) / step)
    last_index = max(math.ceil(max(values) / step), first_index + 1)
    return np.arange(first_index, last_index + 1) * step
