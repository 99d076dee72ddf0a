"""Conditioning maps, which give a generator each pixel's position on the head.

The maps cover `HEAD_WINDOW`. Distances are in face coordinates; they upsample better than masks.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from app.common.arrays import Array, FloatArray, FloatField, UInt8Image, convert_to_float
from app.faces import landmarks
from app.faces.detector import FaceDetector
from app.faces.face import HEAD_WINDOW, Face
from app.geometry.transforms import transform_points

CONDITIONING_SIZE = 160
RASTER_SIZE = 2 * CONDITIONING_SIZE
SPLINE_GRID_SIZE = 40
SPLINE_SMOOTHING = 1e-3  # under yaw, occluded landmarks would make an exact spline fold
CHEEK_CENTER = np.array([0.29, 0.19])
CHEEK_RADIUS = 0.08

# Plane indices. `compute_conditioning_maps` gives the first six, and segmentation the last two.
CANONICAL_X = 0  # the corresponding point on the average face
CANONICAL_Y = 1
PERSON_MASK = 2
EYE_DISTANCE_MAP = 3
MOUTH_DISTANCE_MAP = 4
FACE_SIGNED_DISTANCE = 5  # from the face outline, positive inside
SKIN_MASK = 6
HAIR_MASK = 7


def compute_conditioning_maps(
    detector: FaceDetector, image: UInt8Image, face: Face, neighbors: Sequence[Face] = ()
) -> FloatField:
    """Return the first six planes for `face`, shape (6, CONDITIONING_SIZE, CONDITIONING_SIZE).

    The heads of `neighbors` are excluded from the person mask.
    """
    points = face.points
    face_mask = _rasterize_polygons([points[landmarks.OVAL]])
    signed_distance = _compute_distance_map(~face_mask) - _compute_distance_map(face_mask)
    head_crop = face.crop_image(image, HEAD_WINDOW, 256)
    person_mask = _resize_plane(detector.predict_person_mask(head_crop))
    for neighbor in neighbors:
        outline = transform_points(np.linalg.inv(face.to_photo), neighbor.mesh[landmarks.OVAL, :2])
        neighbor_distance = _compute_distance_map(_rasterize_polygons([outline]))
        # A pixel that is nearer to the neighbor than to this face belongs to the neighbor.
        person_mask *= np.clip((neighbor_distance + signed_distance) / 0.1, 0, 1)
    eye_mask = _rasterize_polygons([points[landmarks.LEFT_EYE], points[landmarks.RIGHT_EYE]])
    planes = [
        *_compute_canonical_coordinates(points),
        np.maximum(person_mask, np.clip(signed_distance / 0.05, 0, 1)),
        _compute_distance_map(eye_mask),
        _compute_distance_map(_rasterize_polygons([points[landmarks.MOUTH_OPENING]])),
        signed_distance,
    ]
    return np.stack(planes).astype(np.float32)


def create_plain_conditioning_maps(size: int) -> FloatField:
    """Return all planes for a full image, shape (8, size, size): no eyes, no hair, all editable."""
    coordinates = HEAD_WINDOW.half_width * ((np.indices((size, size))[::-1] + 0.5) * 2 / size - 1)
    planes = [
        coordinates,
        np.ones((HAIR_MASK - PERSON_MASK, size, size)),
        np.zeros((1, size, size)),
    ]
    return np.concatenate(planes, dtype=np.float32)


def compute_cheek_weights(maps: FloatField) -> FloatField:
    """Return pixel weights that sum to 1, over skin that hair and beards rarely cover."""
    x_offset = np.abs(maps[CANONICAL_X]) - CHEEK_CENTER[0]
    y_offset = maps[CANONICAL_Y] - CHEEK_CENTER[1]
    weights = np.exp(-(x_offset**2 + y_offset**2) / (2 * CHEEK_RADIUS**2)).astype(np.float32)
    return np.asarray(weights / weights.sum())


def compute_skin_tone(crop: UInt8Image, maps: FloatField) -> FloatField:
    """Return the cheeks' mean RGB from 0 to 1. `crop` and `maps` must cover the same window."""
    weights = compute_cheek_weights(maps)
    resized_crop: Array = cv2.resize(crop, weights.shape, interpolation=cv2.INTER_AREA)
    return np.asarray(np.einsum("yx,yxc->c", weights, convert_to_float(resized_crop)))


def _compute_canonical_coordinates(points: FloatArray) -> list[FloatField]:
    """Evaluate a thin-plate spline from `points` to the average face, fixed at the window edge."""
    edge_directions = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
    edge_points = HEAD_WINDOW.half_width * edge_directions
    source = np.vstack([points[list(landmarks.AVERAGE_FACE)], edge_points])
    target = np.vstack([list(landmarks.AVERAGE_FACE.values()), edge_points])

    def evaluate_basis(queries: FloatArray) -> FloatArray:
        squared = (queries[:, :1] - source[:, 0]) ** 2 + (queries[:, 1:] - source[:, 1]) ** 2
        return np.column_stack([squared * np.log(squared + 1e-12), np.ones(len(queries)), queries])

    system = evaluate_basis(source) + SPLINE_SMOOTHING * np.eye(len(source), len(source) + 3)
    side_conditions = np.pad(system[:, -3:].T, ((0, 0), (0, 3)))
    coefficients = np.linalg.solve(
        np.vstack([system, side_conditions]), np.pad(target, ((0, 3), (0, 0)))
    )
    size = SPLINE_GRID_SIZE
    cell_centers = np.indices((size, size))[::-1].reshape(2, -1).T + 0.5
    grid_points = transform_points(HEAD_WINDOW.create_pixel_transform(size), cell_centers)
    coordinates = evaluate_basis(grid_points) @ coefficients
    return [_resize_plane(plane) for plane in coordinates.T.reshape(2, size, size)]


def _rasterize_polygons(polygons: list[FloatArray]) -> Array:
    """Return the boolean mask of `polygons`, which are in face coordinates."""
    to_pixels = np.linalg.inv(HEAD_WINDOW.create_pixel_transform(RASTER_SIZE))
    fixed_point_polygons = [
        np.rint((transform_points(to_pixels, polygon) - 0.5) * 16).astype(np.int32)
        for polygon in polygons
    ]
    mask = np.zeros((RASTER_SIZE, RASTER_SIZE), np.uint8)
    return cv2.fillPoly(mask, fixed_point_polygons, (1,), shift=4).astype(bool)


def _compute_distance_map(mask: Array) -> FloatField:
    distances = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    pixel_size = 2 * HEAD_WINDOW.half_width / RASTER_SIZE
    return _resize_plane(np.minimum(distances, RASTER_SIZE) * pixel_size)


def _resize_plane(plane: Array) -> Array:
    return cv2.resize(np.asarray(plane, np.float32), (CONDITIONING_SIZE, CONDITIONING_SIZE))
