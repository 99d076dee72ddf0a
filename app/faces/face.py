"""The two types of editable region, their coordinate system and their crop windows.

In face coordinates the origin is just below the eyes, and the square from -1 to 1 frames the head
as FFHQ does, which puts the eyes about 0.5 apart. In photo coordinates, pixel (0, 0) spans 0 to 1.
Transforms between the two are 3 x 3 matrices.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, override

import cv2
import numpy as np

from app.common.arrays import AffineMatrix, Array, FloatArray
from app.faces import landmarks
from app.geometry.resampling import resample_square
from app.geometry.transforms import create_similarity_transform, get_scale, transform_points

EYE_DISTANCE = 0.5  # in face coordinates
FACE_WIDTH = 1.1  # in face coordinates

type BoundingBox = tuple[int, int, int, int]  # left, top, width and height, in photo pixels


class FaceLocation(NamedTuple):
    """The approximate center and width of a face, in photo pixels."""

    x: float
    y: float
    width: float


@dataclass(frozen=True)
class CropWindow:
    """A square in face coordinates, centered on the midline of the face."""

    half_width: float
    center_y: float = 0

    def create_pixel_transform(self, size: int) -> AffineMatrix:
        """Return the transform from a `size` x `size` crop of this window to face coordinates."""
        return create_similarity_transform(
            2 * self.half_width / size, -self.half_width, self.center_y - self.half_width
        )

    def crop_from_parent(self, planes: Array, parent: CropWindow) -> Array:
        """Return a view of this window in `planes`, shape (..., size, size), covering `parent`."""
        from_planes = parent.create_pixel_transform(planes.shape[-1])
        to_planes = np.linalg.inv(from_planes) @ self.create_pixel_transform(1)
        corners = transform_points(to_planes, np.array([[0, 0], [1, 1]]))
        left, top, right, bottom = corners.round().astype(int).ravel()
        return planes[..., top:bottom, left:right]


HEAD_WINDOW = CropWindow(1.25)  # every pixel that an edit can change
SKIN_WINDOW = CropWindow(1, center_y=0.25)  # brow to neck, for creases and fine texture
INNER_FACE_WINDOW = CropWindow(0.625, center_y=0.1875)  # forehead to chin, for ratings


class Region(ABC):
    """A part of a photo that sliders edit. Regions are compared and hashed by identity."""

    @property
    @abstractmethod
    def to_photo(self) -> AffineMatrix:
        """The transform from face coordinates to photo coordinates."""

    @property
    @abstractmethod
    def rating_window(self) -> CropWindow:
        """The window that rating networks take as input."""

    @abstractmethod
    def get_box(self, image_shape: tuple[int, ...]) -> BoundingBox:
        """Return the region's bounding box, clipped to an image of shape `image_shape`."""

    def crop_image(self, image: Array, window: CropWindow, size: int) -> Array:
        """Return an upright, anti-aliased `size` x `size` crop of `window` from `image`."""
        return resample_square(image, self.to_photo @ window.create_pixel_transform(size), size)


@dataclass(frozen=True, eq=False)
class Face(Region):
    """One face.

    Attributes:
        mesh: The landmarks, shape (468, 3): x and y in photo coordinates, and depth on that scale.
    """

    mesh: FloatArray

    @cached_property
    @override
    def to_photo(self) -> AffineMatrix:
        left_eye, right_eye, mouth = (
            self.mesh[indices, :2].mean(axis=0)
            for indices in (landmarks.LEFT_EYE, landmarks.RIGHT_EYE, landmarks.MOUTH_CORNERS)
        )
        eye_center = (left_eye + right_eye) / 2
        eye_to_eye = right_eye - left_eye
        eye_to_mouth = mouth - eye_center
        # Yaw shortens the eye distance, so the distance to the mouth also bounds the scale.
        scale = max(np.hypot(*eye_to_eye) / EYE_DISTANCE, np.hypot(*eye_to_mouth) * 1.8)
        angle = np.arctan2(eye_to_eye[1] - eye_to_mouth[0], eye_to_eye[0] + eye_to_mouth[1])
        x, y = eye_center + 0.1 * eye_to_mouth
        return create_similarity_transform(scale, x, y, angle)

    @property
    @override
    def rating_window(self) -> CropWindow:
        return INNER_FACE_WINDOW

    @cached_property
    def points(self) -> FloatArray:
        """The landmarks in face coordinates, shape (468, 2)."""
        return transform_points(np.linalg.inv(self.to_photo), self.mesh[:, :2])

    @cached_property
    def center(self) -> FloatArray:
        """The mean landmark in photo coordinates, shape (2,)."""
        return np.asarray(self.mesh[:, :2].mean(axis=0))

    @property
    def location(self) -> FaceLocation:
        """The center and width, rounded to 0.1 px."""
        x, y = self.center.round(1).tolist()
        return FaceLocation(x, y, round(FACE_WIDTH * get_scale(self.to_photo), 1))

    @property
    def box(self) -> BoundingBox:
        """The bounding box of the landmarks, which may extend beyond the photo."""
        x, y, width, height = cv2.boundingRect(self.mesh[:, :2].astype(np.float32))
        return x, y, width, height

    @property
    def eye_distance(self) -> float:
        """The distance between the eyes in pixels, corrected for yaw."""
        return get_scale(self.to_photo) * EYE_DISTANCE

    @property
    def yaw_degrees(self) -> float:
        """The absolute rotation of the head to either side, from 0 to 90 degrees."""
        left_temple, right_temple = self.mesh[landmarks.TEMPLES]
        x, y, depth = right_temple - left_temple
        return float(np.degrees(np.arctan2(abs(depth), np.hypot(x, y))))

    @override
    def get_box(self, image_shape: tuple[int, ...]) -> BoundingBox:
        x, y, width, height = self.box
        left = max(x, 0)
        top = max(y, 0)
        right = min(x + width, image_shape[1])
        bottom = min(y + height, image_shape[0])
        return left, top, right - left, bottom - top

    def matches_location(self, location: FaceLocation) -> bool:
        """Return whether this face has approximately the center and width of `location`."""
        x, y, width = self.location
        distance = np.hypot(x - location.x, y - location.y)
        return bool(distance < 0.35 * location.width and 0.5 < width / location.width < 1.7)


@dataclass(frozen=True, eq=False)
class FullImageRegion(Region):
    """A full image of `width` x `height` pixels, for packs whose subject is not a face.

    Its coordinates make `HEAD_WINDOW` the smallest square around the image.
    """

    width: int
    height: int

    @classmethod
    def from_image(cls, image: Array) -> Self:
        """Return the region that covers `image`, shape (height, width, ...)."""
        return cls(width=image.shape[1], height=image.shape[0])

    @cached_property
    @override
    def to_photo(self) -> AffineMatrix:
        scale = max(self.width, self.height) / (2 * HEAD_WINDOW.half_width)
        return create_similarity_transform(scale, self.width / 2, self.height / 2)

    @property
    @override
    def rating_window(self) -> CropWindow:
        return HEAD_WINDOW

    @override
    def get_box(self, image_shape: tuple[int, ...]) -> BoundingBox:
        return 0, 0, min(self.width, image_shape[1]), min(self.height, image_shape[0])


def is_same_face(first: Face, second: Face) -> bool:
    """Return whether two meshes are detections of one face.

    A much smaller face beside a large one is another person. Inside the outline of the large one,
    it is a false detection of an eye or a mouth.
    """
    smaller, larger = sorted((first, second), key=lambda face: face.eye_distance)
    if smaller.eye_distance < 0.6 * larger.eye_distance:
        outline = larger.mesh[landmarks.OVAL, :2].astype(np.float32)
        return cv2.pointPolygonTest(outline, smaller.center.tolist(), measureDist=False) > 0
    return math.dist(first.center, second.center) < smaller.eye_distance


def find_neighbors(face: Face, faces: Sequence[Face]) -> list[Face]:
    """Return the other members of `faces` that an edit of `face` could overlap."""
    edit_radius = 2**0.5 * HEAD_WINDOW.half_width * get_scale(face.to_photo)
    return [
        other
        for other in faces
        if other is not face
        and math.dist(face.center, other.center) < edit_radius + get_scale(other.to_photo)
    ]
