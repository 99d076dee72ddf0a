"""The arithmetic of zooming and panning."""

import numpy as np
import pytest

from app.ui.editor.viewport import MAX_FIT_ZOOM, MAX_ZOOM, Viewport


def create_viewport(photo_size=(2000, 1000)):
    viewport = Viewport()
    viewport.photo_size = np.array(photo_size)
    viewport.set_screen_size(np.array([500, 500]))
    return viewport


def test_fitted_photo_is_centered():
    assert create_viewport().view == ((0, -500, 2000, 1500), 0.25)


def test_small_photo_is_enlarged_only_to_limit():
    assert create_viewport((50, 50)).zoom == MAX_FIT_ZOOM


def test_zoom_keeps_anchor_fixed():
    viewport = create_viewport()
    anchor = np.array([100, 250])
    expected_point = viewport.map_to_photo(anchor)
    viewport.set_zoom(2, anchor)
    assert viewport.map_to_photo(anchor) == pytest.approx(expected_point, abs=0.5)


@pytest.mark.parametrize(("zoom", "expected_zoom"), [(0.01, 0.25), (100, MAX_ZOOM)])
def test_zoom_is_clamped(zoom, expected_zoom):
    viewport = create_viewport()
    viewport.set_zoom(zoom, np.zeros(2))
    assert viewport.zoom == expected_zoom


def test_pan_stops_at_photo_edges():
    viewport = create_viewport()
    viewport.set_zoom(1, np.zeros(2))
    viewport.pan_by(np.array([9999, -9999]))
    assert viewport.view.box == (0, 500, 500, 1000)


def test_resize_keeps_zoom_and_center_unless_fitted():
    viewport = create_viewport()
    viewport.set_screen_size(np.array([400, 400]))
    assert viewport.zoom == 0.2
    viewport.set_zoom(1, np.array([200, 200]))
    viewport.set_screen_size(np.array([600, 600]))
    assert viewport.view == ((700, 200, 1300, 800), 1)
