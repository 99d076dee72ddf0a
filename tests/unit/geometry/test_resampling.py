"""Affine transforms, anti-aliased crops and the image pyramid."""

import numpy as np
import pytest

from app.geometry.resampling import ImagePyramid, downsample_by_power_of_two, resample_square
from app.geometry.transforms import create_similarity_transform, get_scale, transform_points


def test_similarity_transform_scales_rotates_then_translates():
    matrix = create_similarity_transform(2, 10, 20, np.pi / 2)
    assert transform_points(matrix, np.array([1, 0])) == pytest.approx([10, 22])
    assert get_scale(matrix) == pytest.approx(2)


def test_integer_translation_copies_pixels():
    image = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    crop = resample_square(image, create_similarity_transform(1, 7, 3), 8)
    assert np.array_equal(crop, image[3:11, 7:15])


@pytest.mark.parametrize("scale", [0.5, 1.3, 3, 9.7])
def test_crop_samples_at_pixel_centers(scale):
    x_coordinates = np.tile(np.arange(400, dtype=np.float32) + 0.5, (400, 1))
    matrix = create_similarity_transform(scale, 150, 100, 0.3)
    centers = np.stack(np.meshgrid(np.arange(16), np.arange(16)), axis=-1) + 0.5
    errors = resample_square(x_coordinates, matrix, 16) - transform_points(matrix, centers)[..., 0]
    assert np.abs(errors).max() < 0.1 * max(scale, 1)


def test_downscaled_crop_does_not_alias():
    checkerboard = (np.indices((300, 300)).sum(axis=0) % 2 * 255).astype(np.uint8)
    crop = resample_square(checkerboard, create_similarity_transform(7, 20, 20), 32)
    assert np.abs(crop - 127.5).max() < 3


def test_crop_outside_image_replicates_edge():
    image = np.array([[10, 200], [10, 200]], np.uint8)
    assert (resample_square(image, create_similarity_transform(1, 50, 0), 4) == 200).all()


@pytest.mark.parametrize(
    ("max_factor", "expected_shape", "expected_factor"),
    [(1.9, (9, 41), 1), (5, (2, 10), 4), (64, (1, 5), 8)],
)
def test_downsampling_stops_at_max_factor_or_one_pixel(max_factor, expected_shape, expected_factor):
    image, factor = downsample_by_power_of_two(np.zeros((9, 41), np.uint8), max_factor)
    assert image.shape == expected_shape
    assert factor == expected_factor


@pytest.mark.parametrize(
    ("min_long_side", "expected_index"), [(500, 0), (50.5, 0), (50, 1), (25, 2), (1, 5)]
)
def test_pyramid_returns_smallest_sufficient_level(min_long_side, expected_index):
    pyramid = ImagePyramid(np.zeros((40, 101, 3), np.uint8))
    assert pyramid.find_smallest_level(min_long_side) is pyramid.get_level(expected_index)
