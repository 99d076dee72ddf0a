"""Generates all inputs of the speed benchmark from one portrait."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pyvips

from app.common.arrays import Array
from app.common.errors import InputError
from app.faces.detector import FaceDetector
from app.faces.face import CropWindow
from app.imaging.decoding import read_photo
from app.services.exporting import export_image
from benchmarks.speed.inputs import (
    BATCH_SIZES,
    CANVAS_SIZE,
    CROWD_FACE_COUNT,
    IMAGE_COUNTS,
    MEGAPIXELS,
    Inputs,
)

CROWD_COLUMN_COUNT = 6
CROWD_CELL_SIZE = 500
SEARCH_IMAGE_SIZE = 512
NOISE_AMPLITUDE = 8  # Without noise, an enlarged portrait decodes faster than a real photo.
EXIF_ROTATE_90 = 6


def generate_inputs(portrait_path: Path, directory: Path) -> None:
    """Write the files that `Inputs` names into `directory`, unless they are already there."""
    inputs = Inputs(directory)
    if inputs.get_image_directory(IMAGE_COUNTS[-1]).exists():
        return
    rng = np.random.default_rng(0)
    image = read_photo(portrait_path).srgb
    faces = FaceDetector().detect_faces(image)
    if not faces:
        raise InputError(f"The portrait {portrait_path} has no detectable face")
    face = faces[0]

    def write_with_noise(pixels: Array, path: Path) -> None:
        noise = rng.integers(0, NOISE_AMPLITUDE, pixels.shape, np.uint8)
        export_image(np.asarray(cv2.add(pixels, noise), np.uint8), path)

    def create_random_crop(size: int) -> Array:
        crop = face.crop_image(image, CropWindow(rng.uniform(1, 1.5)), size)
        return (crop * rng.uniform(0.6, 1, 3)).astype(np.uint8)

    export_image(face.crop_image(image, CropWindow(1), CANVAS_SIZE), inputs.head_path)
    for megapixels in MEGAPIXELS:
        height = round((1.5e6 * megapixels) ** 0.5)  # The aspect ratio is 2:3.
        pixels = face.crop_image(image, CropWindow(2), height)[:, height // 6 : -(height // 6)]
        write_with_noise(np.ascontiguousarray(pixels), inputs.get_photo_path(megapixels))
    _write_phone_photo(inputs.get_photo_path(24), inputs.phone_photo_path)
    crowd_rows = [
        np.hstack([create_random_crop(CROWD_CELL_SIZE) for _ in range(CROWD_COLUMN_COUNT)])
        for _ in range(CROWD_FACE_COUNT // CROWD_COLUMN_COUNT)
    ]
    write_with_noise(np.vstack(crowd_rows), inputs.crowd_path)

    for batch_size in BATCH_SIZES:
        _link_files([inputs.get_photo_path(24)], inputs.get_batch_directory(batch_size), batch_size)
    unique_count, linked_count = IMAGE_COUNTS
    unique_directory = inputs.get_image_directory(unique_count)
    image_paths = [unique_directory / f"{index}.jpg" for index in range(unique_count)]
    for path in image_paths:
        write_with_noise(create_random_crop(SEARCH_IMAGE_SIZE), path)
    _link_files(image_paths, inputs.get_image_directory(linked_count), linked_count)


def _write_phone_photo(source_path: Path, output_path: Path) -> None:
    image = pyvips.Image.new_from_file(source_path).icc_transform("p3", input_profile="srgb")
    rotated = image.rot270().copy()
    rotated.set_type(pyvips.GValue.gint_type, "orientation", EXIF_ROTATE_90)
    rotated.write_to_file(output_path, Q=95)


def _link_files(source_paths: Sequence[Path], directory: Path, link_count: int) -> None:
    directory.mkdir()
    for index, source_path in zip(range(link_count), itertools.cycle(source_paths)):
        (directory / f"{index}.jpg").hardlink_to(source_path)
