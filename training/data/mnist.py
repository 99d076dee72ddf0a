"""MNIST in torchvision's directory layout, with each digit's morphometrics as its labels."""

from collections.abc import Iterable
from pathlib import Path
from typing import override

import numpy as np

from app.common.arrays import Array, UInt8Image
from app.common.csv_table import IMAGE_COLUMN, CsvTable
from app.common.errors import FileFormatError, InputError, format_exception_summary
from app.common.filesystem import compute_hash
from app.search.spaces.morphometrics import MEASURE_NAMES, measure_digit
from training.data.datasets import ImageDataset

IMAGE_SIZE = 28
# The IDX header sizes. `torchvision.datasets.MNIST` would need both splits to read either.
IMAGES_HEADER_BYTES = 16
LABELS_HEADER_BYTES = 8
SLIDER_IMAGE_COUNTS = {"train": 6000, "test": 1000}


def contains_mnist(directory: Path) -> bool:
    """Return whether `directory` is a root into which torchvision unpacked MNIST."""
    return (directory / "MNIST").is_dir()


def read_mnist(directory: Path, split: str) -> tuple[UInt8Image, Array]:
    """Return the images of "train" or "test", of shape (n, 28, 28, 1), and their digits."""
    raw_directory = directory / "MNIST" / "raw"
    prefix = "t10k" if split == "test" else split
    labels_path = raw_directory / f"{prefix}-labels-idx1-ubyte"
    images_path = raw_directory / f"{prefix}-images-idx3-ubyte"
    try:
        digits = np.fromfile(labels_path, np.uint8, offset=LABELS_HEADER_BYTES)
        images = np.fromfile(images_path, np.uint8, offset=IMAGES_HEADER_BYTES)
        return images.reshape(len(digits), IMAGE_SIZE, IMAGE_SIZE, 1), digits
    except (OSError, ValueError) as error:
        summary = format_exception_summary(error)
        raise FileFormatError(f"Cannot read MNIST in {raw_directory}: {summary}") from error


def find_measure_indices(columns: Iterable[str]) -> list[int]:
    """Return the index of each column name among the values of `measure_digit`."""
    indices = []
    for column in columns:
        if column not in MEASURE_NAMES:
            raise InputError(f"MNIST has no column {column!r}: use {', '.join(MEASURE_NAMES)}")
        indices.append(MEASURE_NAMES.index(column))
    return indices


class MnistDataset(ImageDataset):
    """The first digits of each split, for training a slider."""

    def __init__(self, directory: Path, cache_directory: Path) -> None:
        images_by_split = {
            split: read_mnist(directory, split)[0][:count]
            for split, count in SLIDER_IMAGE_COUNTS.items()
        }
        self._images = np.concatenate([*images_by_split.values()])
        splits = [split for split, images in images_by_split.items() for _ in images]
        rows = {
            -number: {IMAGE_COLUMN: str(number), "split": split}
            for number, split in enumerate(splits, 1)
        }
        super().__init__(directory, cache_directory, CsvTable(directory, rows))

    @override
    def read_image(self, row: int) -> UInt8Image:
        return self._images[row].repeat(3, axis=2)

    @override
    def read_labels(self, column: str, *, optional: bool = False) -> Array:
        [measure_index] = find_measure_indices([column])
        measures = self.compute_cached_array(
            "morphometrics", lambda row: np.array(measure_digit(self._images[row]), np.float32)
        )
        return measures[np.arange(len(self))][:, measure_index]

    @override
    def _compute_fingerprint(self) -> str:
        return compute_hash([self._images.tobytes()])
