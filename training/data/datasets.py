"""Directories of images with their labels, and a disk cache of the arrays derived from them."""

import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import override

import numpy as np
from tqdm import tqdm

from app.common.arrays import Array, IndexArray, UInt8Image
from app.common.csv_table import IMAGE_COLUMN, CsvTable
from app.common.errors import FacedialError, InputError, combine_errors, format_exception_summary
from app.common.filesystem import compute_hash
from app.faces.conditioning import compute_conditioning_maps
from app.faces.detector import FaceDetector
from app.faces.face import HEAD_WINDOW, INNER_FACE_WINDOW, CropWindow, Face, FullImageRegion, Region
from app.faces.segmentation import HeadSegmenter, crop_without_background
from app.imaging.decoding import read_photo
from training.config.schema import HOLD_OUT_INTERVAL
from training.data.array_cache import CachedArray, split_into_chunks, write_cached_array
from training.data.dataset_readers import read_dataset_table
from training.engine.distributed import run_on_rank_zero_first

CACHE_BATCH_SIZE = 32
MAX_IMAGE_SIZE = 2048  # pixels: no network sees more of a larger image
MIN_FACE_CROP_SIZE = 160  # pixels: the margin over a network's input is for augmentation
MESH_SHAPE = (468, 3)


@functools.cache
def get_face_detector() -> FaceDetector:
    """Return the face detector that all datasets share."""
    return FaceDetector()


@functools.cache
def get_head_segmenter() -> HeadSegmenter:
    """Return the skin and hair segmenter that all datasets share."""
    return HeadSegmenter()


class ImageDataset:
    """The images of one directory, each used whole.

    Args:
        directory: The directory that the table's image names are relative to.
        cache_directory: The parent of this dataset's cache, whose name changes with any image file.
        table: One row per image. By default it is read from `directory`.
    """

    rating_window = HEAD_WINDOW
    _geometry_cache_name = "sizes"

    def __init__(
        self, directory: Path, cache_directory: Path, table: CsvTable | None = None
    ) -> None:
        self.directory = directory
        self.table = table or read_dataset_table(directory)
        self.names = self.table.get_texts(IMAGE_COLUMN)
        self._cache_directory = cache_directory / f"{directory.name}-{self._compute_fingerprint()}"

    def __len__(self) -> int:
        return len(self.names)

    def read_image(self, row: int) -> UInt8Image:
        """Decode a row's image to sRGB, with no side longer than `MAX_IMAGE_SIZE`."""
        return read_photo(self.directory / self.names[row], MAX_IMAGE_SIZE).srgb

    def get_region(self, row: int) -> Region:
        """Return the region of `read_image(row)` that networks see."""
        width, height = self._geometry[row].tolist()
        return FullImageRegion(width, height)

    def read_labels(self, column: str, *, optional: bool = False) -> Array:
        """Return one label per row. An empty cell is NaN if `optional`, and otherwise an error."""
        return self.table.parse_numbers(column, optional=optional)

    def get_split_rows(self, split: str, hold_out_interval: int = HOLD_OUT_INTERVAL) -> IndexArray:
        """Return the usable rows of "train", "val" or "test", in ascending order."""
        splits = assign_validation_split(self.table.parse_splits(), hold_out_interval)
        return np.flatnonzero((splits == split) & self.is_usable)

    @functools.cached_property
    def is_usable(self) -> Array:
        """Whether each row has a region. It reads every image, so that none fails during a run."""
        is_usable = np.concatenate(
            [
                np.isfinite(self._geometry[rows].reshape(len(rows), -1)[:, 0])
                for rows in split_into_chunks(np.arange(len(self)), 1024)
            ]
        )
        if not is_usable.any():
            raise InputError(f"No face found in any of the {len(self)} images of {self.directory}")
        return is_usable

    def load_rating_crops(self, size: int) -> CachedArray:
        """Return the crops for a rating network or a regressor whose input side is `size`."""
        return self.load_crops(self.rating_window, size)

    def load_crops(self, window: CropWindow, size: int) -> CachedArray:
        """Return `window` of each row's region, as uint8 of shape (n, size, size, 3)."""
        return self.compute_cached_array(
            f"crops-{format_window(window)}-{size}",
            lambda row: self.get_region(row).crop_image(self.read_image(row), window, size),
        )

    def compute_cached_array(self, name: str, compute_row: Callable[[int], Array]) -> CachedArray:
        """Return `compute_row` of each usable row, computed in threads and cached as `name`."""
        return self._compute_cached_rows(name, compute_row, np.flatnonzero(self.is_usable))

    def compute_cached_batches(
        self, name: str, compute_batch: Callable[[IndexArray], Array], rows: IndexArray
    ) -> CachedArray:
        """Return `compute_batch` over batches of `rows`, cached as `name`. Other rows are zero."""
        path = self._cache_directory / f"{name}.npy"
        with run_on_rank_zero_first():
            if not path.exists():
                title = f"Preparing {self.directory.name}: {name.partition('-')[0]}"
                batches = tqdm(
                    split_into_chunks(rows, CACHE_BATCH_SIZE), title, leave=False, delay=1
                )
                chunks = ((batch, compute_batch(batch)) for batch in batches)
                write_cached_array(path, len(self), chunks)
        return CachedArray(path)

    def _compute_cached_rows(
        self, name: str, compute_row: Callable[[int], Array], rows: IndexArray
    ) -> CachedArray:
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            return self.compute_cached_batches(
                name, lambda batch: np.stack([*executor.map(compute_row, batch)]), rows
            )

    def _measure_geometry(self, image: UInt8Image) -> Array:
        """Return the array from which `get_region` rebuilds the image's region, or NaN if none."""
        height, width = image.shape[:2]
        return np.array([width, height])

    @functools.cached_property
    def _geometry(self) -> CachedArray:
        errors = {}
        line_numbers = [*self.table.rows]

        def measure_row(row: int) -> Array:
            try:
                return self._measure_geometry(self.read_image(row))
            except FacedialError as error:  # collected, so that one run names all bad files
                errors[row] = self.table.create_error(line_numbers[row], str(error))
                return self._measure_geometry(np.zeros((1, 1, 3), np.uint8))

        rows = np.arange(len(self))
        geometry = self._compute_cached_rows(self._geometry_cache_name, measure_row, rows)
        if errors:
            geometry.path.unlink()
            raise combine_errors([errors[row] for row in sorted(errors)])
        return geometry

    def _compute_fingerprint(self) -> str:
        """Hash the name, size and modification time of every image file."""
        file_hash = hashlib.sha256()
        errors = []
        for line_number, name in zip(self.table.rows, self.names, strict=True):
            try:
                status = (self.directory / name).stat()
                file_hash.update(repr((name, status.st_size, status.st_mtime_ns)).encode())
            except (OSError, ValueError) as error:
                message = f"cannot read {name}: {format_exception_summary(error)}"
                errors.append(self.table.create_error(line_number, message))
        if errors:
            raise combine_errors(errors)
        return file_hash.hexdigest()[:10]


class FaceDataset(ImageDataset):
    """A dataset of aligned faces. Only the rows in which a face is found are usable."""

    rating_window = INNER_FACE_WINDOW
    _geometry_cache_name = "meshes"

    @override
    def get_region(self, row: int) -> Face:
        return Face(self._geometry[row])

    @override
    def load_rating_crops(self, size: int) -> CachedArray:
        return super().load_rating_crops(max(size, MIN_FACE_CROP_SIZE))

    def load_guides(self, window: CropWindow) -> CachedArray:
        """Return the conditioning maps of `window`, as float16 of shape (n, planes, side, side)."""

        def compute_row(row: int) -> Array:
            image = self.read_image(row)
            maps = compute_conditioning_maps(get_face_detector(), image, self.get_region(row))
            return window.crop_from_parent(maps, HEAD_WINDOW).astype(np.float16)

        return self.compute_cached_array(f"guides-{format_window(window)}", compute_row)

    def load_segmentation(self, window: CropWindow) -> CachedArray:
        """Return the skin and hair masks of `window`, as float16 of shape (n, 2, side, side)."""
        segmenter = get_head_segmenter()

        def compute_row(row: int) -> Array:
            masks = segmenter.segment_head(self.read_image(row), self.get_region(row))
            return window.crop_from_parent(masks, HEAD_WINDOW).astype(np.float16)

        name = f"segmentation-{format_window(window)}-{compute_hash([segmenter.model.path])}"
        return self.compute_cached_array(name, compute_row)

    def load_cutouts(self, size: int) -> CachedArray:
        """Return each head on a gray background, as uint8 of shape (n, size, size, 3)."""

        def compute_row(row: int) -> Array:
            image = self.read_image(row)
            return crop_without_background(get_face_detector(), image, self.get_region(row), size)

        return self.compute_cached_array(f"cutouts-{size}", compute_row)

    @override
    def _measure_geometry(self, image: UInt8Image) -> Array:
        face = get_face_detector().detect_centered_face(image)
        if face is None:
            return np.full(MESH_SHAPE, np.nan, np.float32)
        return face.mesh.astype(np.float32)


def format_window(window: CropWindow) -> str:
    """Return the part of a cache's name that identifies `window`."""
    return f"{window.half_width}-{window.center_y}"


def assign_validation_split(splits: Sequence[str], interval: int = HOLD_OUT_INTERVAL) -> Array:
    """Return `splits` as an array. If none is "val", one "train" in every `interval` becomes so."""
    assigned_splits = np.array(splits, object)
    if "val" not in assigned_splits:
        assigned_splits[np.flatnonzero(assigned_splits == "train")[::interval]] = "val"
    return assigned_splits
