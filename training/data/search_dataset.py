"""Datasets as a search pack sees them: heads without background, whole images, or MNIST digits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.common.arrays import Array, IndexArray
from app.common.errors import InputError
from app.common.filesystem import compute_hash
from app.faces.segmentation import CUTOUT_WINDOW
from app.models.search_pack import preprocess_full_image
from app.search.spaces.morphometrics import measure_digit
from training.config.schema import SearchRecipe
from training.data import mnist
from training.data.array_cache import CachedArray, write_cached_array
from training.data.dataset_readers import read_dataset_table
from training.data.datasets import FaceDataset, ImageDataset, assign_validation_split

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchDataset:
    """The n images of one dataset, prepared for a search pack's encoder.

    Attributes:
        directory: The dataset's directory.
        names: The name of each row's image.
        images: uint8 pixels of shape (n, size, size, channels).
        rows: The usable rows of each of `SPLITS`.
        metadata: The requested columns of the labels, of shape (n, columns).
        landmarks: For faces, positions from -1 to 1 across the image, of shape (n, 468, 2).
    """

    directory: Path
    names: list[str]
    images: CachedArray
    rows: dict[str, IndexArray]
    metadata: Array
    landmarks: CachedArray | None = None


def load_search_datasets(
    recipe: SearchRecipe, data_directory: Path, cache_directory: Path
) -> list[SearchDataset]:
    """Load each of the recipe's datasets. Only the first has metadata."""
    datasets = []
    for index, name in enumerate(recipe.vae.dataset_weights):
        directory = data_directory / name
        columns = recipe.relative.metadata_columns if index == 0 else ()
        load_dataset = _load_mnist if mnist.contains_mnist(directory) else _load_image_directory
        dataset = load_dataset(recipe, directory, cache_directory, columns)
        if not len(dataset.rows["train"]):
            raise InputError(f"{directory} has no usable 'train' rows")
        datasets.append(dataset)
    return datasets


def _load_image_directory(
    recipe: SearchRecipe, directory: Path, cache_directory: Path, columns: tuple[str, ...]
) -> SearchDataset:
    subject = recipe.subject
    table = read_dataset_table(directory, include_unlisted=bool(recipe.relative.triplet_files))
    dataset_type = FaceDataset if subject.kind == "faces" else ImageDataset
    source = dataset_type(directory, cache_directory, table)
    labels = np.array([source.read_labels(column.lower()) for column in columns], np.float32)
    if isinstance(source, FaceDataset):
        images = source.load_cutouts(subject.size)
        landmarks = _load_landmarks(source)
    else:
        images = source.compute_cached_array(
            f"{subject.kind}-{subject.size}",
            lambda row: preprocess_full_image(source.read_image(row), subject),
        )
        landmarks = None
    return SearchDataset(
        directory=directory,
        names=source.names,
        images=images,
        rows={split: source.get_split_rows(split) for split in SPLITS},
        metadata=labels.reshape(len(columns), len(source)).T,
        landmarks=landmarks,
    )


def _load_landmarks(dataset: FaceDataset) -> CachedArray:
    def normalize_landmarks(row: int) -> Array:
        centered_points = dataset.get_region(row).points - (0, CUTOUT_WINDOW.center_y)
        return (centered_points / CUTOUT_WINDOW.half_width).astype(np.float32)

    return dataset.compute_cached_array("landmarks", normalize_landmarks)


def _load_mnist(
    recipe: SearchRecipe, directory: Path, cache_directory: Path, columns: tuple[str, ...]
) -> SearchDataset:
    subject = recipe.subject
    if (subject.kind, subject.size) != ("digits", mnist.IMAGE_SIZE):
        raise InputError(
            f"MNIST needs `subject.kind` = 'digits' and `subject.size` = {mnist.IMAGE_SIZE}, but "
            f"they are {subject.kind!r} and {subject.size}"
        )
    measure_indices = mnist.find_measure_indices(columns)
    training_images, test_images = (
        images[digits == recipe.vae.digit]
        for images, digits in (mnist.read_mnist(directory, split) for split in ("train", "test"))
    )
    images = np.concatenate([training_images, test_images])
    splits = assign_validation_split(["train"] * len(training_images) + ["test"] * len(test_images))
    measures = np.array([measure_digit(image) for image in images], np.float32)
    cache_path = cache_directory / f"{directory.name}-{compute_hash([images.tobytes()])}.npy"
    write_cached_array(cache_path, len(images), [(np.arange(len(images)), images)])
    return SearchDataset(
        directory=directory,
        names=[str(row) for row in range(len(images))],
        images=CachedArray(cache_path),
        rows={split: np.flatnonzero(splits == split) for split in SPLITS},
        metadata=measures[:, measure_indices],
    )
