"""Counts the detected faces and the false positives in synthetic group photos.

Each photo has 12 FFHQ thumbnails, with faces 48 to 160 pixels wide, on a background without faces.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from app.common.arrays import Array, FloatArray
from app.faces.detector import FaceDetector
from app.imaging.decoding import read_photo

PHOTO_COUNT = 40
GRID_SHAPE = (4, 3)  # Columns and rows.
SMALL_PHOTO_SIZE = (2000, 1333)
LARGE_PHOTO_SIZE = (6000, 4000)
LARGE_PHOTO_INTERVAL = 8
BACKGROUND_NAMES = ("brick", "chelsea", "coffee", "coins", "grass", "hubble_deep_field", "rocket")
MIN_FACE_WIDTH = 48
MAX_FACE_WIDTH = 160
# These are fractions of a thumbnail's size.
FACE_WIDTH_FRACTION = 0.53
FACE_CENTER_Y_FRACTION = 0.58
MAX_MATCH_DISTANCE = 0.2
MIN_FALSE_POSITIVE_DISTANCE = 0.6  # A nearer detection may be a bystander in the thumbnail.


def paste_thumbnails(paths: Iterator[Path], photo: Array, rng: np.random.Generator) -> FloatArray:
    """Paste one thumbnail into each grid cell of `photo`, in place.

    Returns:
        Each face's center x, center y and thumbnail size in pixels, with shape (12, 3).
    """
    cell_size = np.array(photo.shape[1::-1]) // GRID_SHAPE
    locations = []
    for cell_index in np.ndindex(GRID_SHAPE):
        face_width = MIN_FACE_WIDTH * (MAX_FACE_WIDTH / MIN_FACE_WIDTH) ** rng.random()
        size = round(face_width / FACE_WIDTH_FRACTION)
        x, y = cell_size * cell_index + rng.integers(cell_size - size)
        photo[y : y + size, x : x + size] = cv2.resize(
            read_photo(next(paths)).srgb, (size, size), interpolation=cv2.INTER_AREA
        )
        locations.append([x + size / 2, y + FACE_CENTER_Y_FRACTION * size, size])
    return np.array(locations)


def create_background(photo_index: int) -> Array:
    """Return one of scikit-image's sample images in RGB, enlarged to a photo's size."""
    image = getattr(skimage.data, BACKGROUND_NAMES[photo_index % len(BACKGROUND_NAMES)])()
    is_large = (photo_index + 1) % LARGE_PHOTO_INTERVAL == 0
    size = LARGE_PHOTO_SIZE if is_large else SMALL_PHOTO_SIZE
    return cv2.resize(np.atleast_3d(image) * np.ones(3, np.uint8), size)


def main() -> None:
    """Print the recall and the number of false positives."""
    parser = argparse.ArgumentParser("python -m benchmarks.finding", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent of ffhq128/")
    parser.add_argument("--develop", action="store_true", help="use other faces, for tuning")
    arguments = parser.parse_args()
    thumbnail_directory = arguments.data / "ffhq128" / "images"
    paths = iter(sorted(thumbnail_directory.iterdir(), reverse=not arguments.develop))
    rng = np.random.default_rng(int(arguments.develop))
    detector = FaceDetector()
    face_count = 0
    detected_count = 0
    false_positive_count = 0
    for photo_index in range(PHOTO_COUNT):
        photo = create_background(photo_index)
        locations = paste_thumbnails(paths, photo, rng)
        centers = np.reshape([face.center for face in detector.detect_faces(photo)], (-1, 1, 2))
        distances = np.abs(centers - locations[:, :2]).max(axis=2) / locations[:, 2]
        face_count += len(locations)
        detected_count += (distances < MAX_MATCH_DISTANCE).any(axis=0).sum()
        false_positive_count += (distances > MIN_FALSE_POSITIVE_DISTANCE).all(axis=1).sum()
    print(
        f"Detected {detected_count} of {face_count} faces ({detected_count / face_count:.1%}), "
        f"with {false_positive_count} false positives in {PHOTO_COUNT} photos"
    )
