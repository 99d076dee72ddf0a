"""Support for sidecars of 0.4.0 and earlier, which ignored the EXIF orientation of HEIF files."""

import dataclasses

from app.editing.document import Document
from app.geometry.orientation import ORIENTATION_STEPS
from app.imaging.photo import Photo


def is_unoriented_pixel_hash(document: Document, pixel_hash: str) -> bool:
    """Return whether `pixel_hash` is that of the photo before `heif_exif_orientation`."""
    if document.photo.heif_exif_orientation == 1:
        return False
    transposes, mirrors_x, mirrors_y = ORIENTATION_STEPS[document.photo.heif_exif_orientation]
    pixels = document.photo.pixels[:: -1 if mirrors_y else 1, :: -1 if mirrors_x else 1]
    if transposes:
        pixels = pixels.swapaxes(0, 1)
    return dataclasses.replace(document, photo=Photo(pixels)).pixel_hash == pixel_hash


def orient_point(photo: Photo, x: float, y: float) -> tuple[float, float]:
    """Convert a position from before `heif_exif_orientation` to one in the upright photo."""
    transposes, mirrors_x, mirrors_y = ORIENTATION_STEPS[photo.heif_exif_orientation]
    height, width = photo.pixels.shape[:2]
    if transposes:
        x, y = y, x
    return width - x if mirrors_x else x, height - y if mirrors_y else y
