"""Fits the lines that the highest-rated faces share and ordinary faces lack, such as creases.

The pattern is their mean on the average face, sharpened by joint alignment (congealing), with the
contrast restored that averaging removes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.stats import trim_mean

from app.common.arrays import Array, convert_to_float
from app.faces.conditioning import SKIN_MASK
from app.geometry.transforms import create_similarity_transform, transform_points
from app.rendering.fields import SKIN_LAYOUT
from app.rendering.luma import LUMA_WEIGHTS

SIZE = SKIN_LAYOUT.size
BAND_SIGMAS = (0.1, 1.5, 4, 14)  # pixels
ALIGNMENT_ROUNDS = 4
MAX_LINE_RMS = 0.09  # RMS, in log luminance; deeper lines look artificial
SHARPENING = 1.2  # the lines are resampled five times between a training face and a photo
NECK_LINE_RMS, NECK_ARC, NECK_SIGMA = 0.03, 0.8, 22  # RMS, curvature, and pixels
PIXEL_GRID = np.dstack([*np.indices((SIZE, SIZE), np.float32)[::-1]])


class CanonicalSkin(NamedTuple):
    """One face's skin, warped to the average face."""

    lightness: Array  # log luminance
    skin_mask: Array


def warp_to_average_face(crop: Array, guides: Array) -> CanonicalSkin:
    """Return the skin of a uint8 `crop` in the canonical coordinates of `guides`."""
    positions = cv2.resize(np.dstack([*guides[:2]]).astype(np.float32), (SIZE, SIZE))
    to_pixels = create_similarity_transform(1, -0.5, -0.5) @ np.linalg.inv(
        SKIN_LAYOUT.window.create_pixel_transform(SIZE)
    )
    shift, source = (
        transform_points(to_pixels, positions).astype(np.float32) - PIXEL_GRID,
        PIXEL_GRID,
    )
    for _ in range(4):  # inverts the map, by fixed-point iteration
        source = PIXEL_GRID - _sample_plane(shift, source)
    lightness = np.log(
        _sample_plane(convert_to_float(crop) @ LUMA_WEIGHTS, source).clip(0, 1) + 0.05
    )
    skin_mask = cv2.erode(guides[SKIN_MASK].astype(np.float32), np.ones((3, 3)))
    return CanonicalSkin(
        lightness, _sample_plane(cv2.resize(skin_mask, (SIZE, SIZE)), source).clip(0, 1)
    )


def fit_pattern(highest: Sequence[CanonicalSkin], ordinary: Sequence[CanonicalSkin]) -> Array:
    """Return the pattern's fine and broad bands, of shape (2, `SIZE`, `SIZE`)."""
    aligned, average = _congeal_faces([*map(_remove_lighting, highest)])
    ordinary_bands = np.array([_split_bands(_remove_lighting(face)) for face in ordinary])
    highest_bands = np.array([*map(_split_bands, aligned)])
    *line_bands, broad_band = _split_bands(average)
    fine = np.zeros((SIZE, SIZE))
    for index, band in enumerate(line_bands):
        excess = 1 - 1.5 * _compute_energy(ordinary_bands[:, index], 4) / _compute_energy(
            highest_bands[:, index], 4
        )
        contrast_gain = np.sqrt(
            _compute_energy(highest_bands[:, index], 8) / _compute_energy(band[None], 8)
        )
        fine += band * contrast_gain.clip(0, 3) * _blur_plane(excess.clip(0, 1), 1.5)
    fine /= np.sqrt(1 + _compute_energy(fine[None], 4) / MAX_LINE_RMS**2)
    fine += SHARPENING * (fine - _blur_plane(fine, 1.5))
    broad = broad_band - trim_mean(ordinary_bands[:, -1], 0.2)
    broad /= np.sqrt(
        1 + _compute_energy(ordinary_bands[:, -1], 4) / MAX_LINE_RMS**2
    )  # hair and lashes
    face = np.stack([fine, broad - _blur_plane(broad, BAND_SIGMAS[-1])])
    return _add_neck_lines(face, average).astype(np.float32)


def _add_neck_lines(face: Array, average: Array) -> Array:
    """Smooth the neck along arcs, because without landmarks its lines average to blotches."""
    x, y = np.moveaxis(
        transform_points(SKIN_LAYOUT.window.create_pixel_transform(SIZE), PIXEL_GRID + 0.5), 2, 0
    )
    neck = ((np.hypot(x / 0.56, (y - 0.17) / 0.68) - 1) / 0.08).clip(0, 1) * (
        (y - 0.45) / 0.15
    ).clip(0, 1)
    sag = np.dstack([0 * x, -NECK_ARC * x**2 * SIZE / 2]).astype(np.float32)
    straight = _sample_plane(average.astype(np.float32), PIXEL_GRID + sag)
    along = cv2.GaussianBlur(straight, (0, 0), sigmaX=NECK_SIGMA, sigmaY=0.7)
    rings = _sample_plane(along - _blur_plane(along, 5), PIXEL_GRID - sag)
    rings *= NECK_LINE_RMS / (np.sqrt(_blur_plane(rings**2, 16)) + 1e-3)
    cords = cv2.GaussianBlur(face[1], (0, 0), sigmaX=3, sigmaY=NECK_SIGMA)
    return (1 - neck) * face + neck * np.stack([rings, cords])


def _remove_lighting(skin: CanonicalSkin) -> Array:
    """Return the lightness without illumination and without the edges of collars and hair."""
    sigma = BAND_SIGMAS[-1]
    light = _blur_plane(skin.lightness * skin.skin_mask, sigma) / (
        _blur_plane(skin.skin_mask, sigma) + 1e-4
    )
    return (skin.lightness - light) * skin.skin_mask


def _congeal_faces(faces: list[Array]) -> tuple[list[Array], Array]:
    # OpenCV's type stubs reject None as the initial flow.
    matcher: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    matcher.setFinestScale(0)
    matcher.setPatchSize(12)
    matcher.setPatchStride(4)
    average = np.median(faces, axis=0)
    for _ in range(ALIGNMENT_ROUNDS):
        raw_flows = (
            matcher.calc(_normalize_contrast(average), _normalize_contrast(face), None)
            for face in faces
        )
        flows = np.array([_blur_plane(flow, 2.5) for flow in raw_flows])
        flows -= flows.mean(axis=0)
        aligned = [
            _sample_plane(face, PIXEL_GRID + flow) for face, flow in zip(faces, flows, strict=True)
        ]
        average = trim_mean(aligned, 0.2)
    return aligned, average


def _normalize_contrast(face: Array) -> Array:
    """Return uint8 with equalized local contrast, so that faint lines are aligned too."""
    lines = face - _blur_plane(face, 6)
    return (
        (128 + 50 * lines / np.sqrt(_blur_plane(lines**2, 8) + 4e-4)).clip(0, 255).astype(np.uint8)
    )


def _split_bands(face: Array) -> Array:
    return -np.diff([_blur_plane(face, sigma) for sigma in BAND_SIGMAS], axis=0)


def _compute_energy(bands: Array, sigma: float) -> Array:
    return np.asarray(np.median([_blur_plane(band**2, sigma) for band in bands], axis=0) + 1e-7)


def _sample_plane(plane: Array, positions: Array) -> Array:
    return cv2.remap(plane, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _blur_plane(plane: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
