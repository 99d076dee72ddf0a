"""Helpers for tests of saved photos."""

import numpy as np
from PIL import ExifTags, Image

GPS_TAGS = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def compute_changed_mask(first_path, second_path):
    """Return a boolean array of shape (height, width) that is true where two RGB files differ."""
    return (read_pixels(first_path) != read_pixels(second_path)).any(axis=2)


def save_with_location(image, path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = GPS_TAGS
    image.save(path, exif=exif)
    return path


def has_location(path):
    with Image.open(path) as image:
        return bool(image.getexif().get_ifd(ExifTags.IFD.GPSInfo))
