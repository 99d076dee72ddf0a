"""Rectangles, and the bounds of transformed squares."""

import numpy as np

from app.geometry.rectangles import EMPTY_RECT, Rect, compute_bounding_rect, compute_clipped_bounds
from app.geometry.transforms import create_similarity_transform


def test_xywh_conversion_round_trips():
    assert Rect.from_xywh(1, 2, 3, 4) == Rect(1, 2, 4, 6)
    assert Rect(1, 2, 4, 6).convert_to_xywh() == (1, 2, 3, 4)


def test_intersection_is_empty_only_without_shared_pixel():
    assert Rect(0, 0, 4, 4).intersect_rect(Rect(3, 1, 9, 2)) == Rect(3, 1, 4, 2)
    assert not Rect(3, 1, 4, 2).is_empty
    assert Rect(0, 0, 4, 4).intersect_rect(Rect(4, 0, 8, 4)).is_empty


def test_slices_are_relative_to_outer_rect():
    rect = Rect(12, 21, 15, 23)
    assert rect.get_slices_in(Rect(10, 20, 30, 40)) == np.s_[1:3, 2:5]
    assert rect.get_slices_in(rect.add_margin(2)) == np.s_[2:4, 2:5]


def test_bounding_rect_ignores_empty_rects():
    rects = [Rect(5, 5, 6, 6), Rect(90, 90, 80, 99), Rect(2, 7, 3, 9)]
    assert compute_bounding_rect(rects) == Rect(2, 5, 6, 9)
    assert compute_bounding_rect([]) == EMPTY_RECT


def test_clipped_bounds_cover_rotated_square_with_margin():
    matrix = create_similarity_transform(1, 20.5, 10.5, np.pi / 4)
    assert compute_clipped_bounds(matrix, 10, (100, 100), margin=1) == Rect(12, 9, 29, 26)


def test_clipped_bounds_outside_image_keep_one_pixel():
    matrix = create_similarity_transform(1, 500, -500)
    assert compute_clipped_bounds(matrix, 10, (30, 40, 3)) == Rect(39, 0, 40, 1)
