"""Everything that a slider's recipe trains on, read and validated before any training starts."""

import dataclasses
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import torch

from app.common.arrays import Array, IndexArray
from app.common.errors import InputError
from app.common.filesystem import compute_hash
from app.inference.age_policy import AgeClass, classify_age
from app.inference.rating import Rating, predict_rating
from app.models.manifest import AGE
from app.models.registry import load_slider_packs
from training.config.schema import SliderRecipe
from training.data.annotations import read_annotated_rows
from training.data.array_cache import ConcatImageDataset
from training.data.dataset_readers import read_dataset_table
from training.data.datasets import FaceDataset, ImageDataset
from training.data.mnist import MnistDataset, contains_mnist
from training.data.pair_sampling import PairList, compute_pair_scores

MIN_TRAINING_IMAGE_COUNT = 4
MAX_VALIDATION_PAIR_COUNT = 128  # validation runs at every checkpoint

logger = logging.getLogger(__name__)


class SliderDataset:
    """The datasets, labels and comparisons of one slider's recipe.

    Attributes:
        datasets: Every dataset that the recipe names.
        main_name: The name of the first rating dataset, which also calibrates and tests.
        main: That dataset.
        labels: One label per row of each rating dataset. Beside comparisons, a missing one is NaN.
    """

    def __init__(self, recipe: SliderRecipe, data_directory: Path, cache_directory: Path) -> None:
        rating = recipe.rating
        has_comparisons = bool(rating.comparison_files)
        source_names = [
            source.dataset
            for config in recipe.generator_configs.values()
            for source in config.sources
        ]
        names = dict.fromkeys([*rating.datasets, *source_names, *recipe.evaluator.extra_datasets])
        self.recipe = recipe
        self.datasets = {
            name: _open_dataset(recipe, data_directory / name, cache_directory) for name in names
        }
        self.main_name = rating.datasets[0]
        self.main = self.datasets[self.main_name]
        self.labels = {
            name: self.datasets[name].read_labels(recipe.label_column, optional=has_comparisons)
            for name in rating.datasets
        }
        self._annotations = read_annotated_rows(
            self.main.directory,
            self.main.names,
            rating.comparison_files,
            attribute=recipe.label_column,
            images_per_question=2,
        )
        self._validate_rows()

    @property
    def main_labels(self) -> Array:
        """One label per row of the main dataset."""
        return self.labels[self.main_name]

    @property
    def has_units(self) -> bool:
        """Whether the labels give the slider its units."""
        return defines_units(self.main_labels, is_partial=bool(self.recipe.rating.comparison_files))

    @property
    def is_fully_labeled(self) -> bool:
        """Whether every row of the main dataset has a label in the slider's units."""
        return self.has_units and not self.recipe.rating.comparison_files

    @cached_property
    def training_comparisons(self) -> PairList:
        """The comparisons between two training images, as indices into the training rows."""
        training_rows = self.get_split_rows(self.main_name)
        rows, scores, _ = self._annotations
        is_training = np.isin(rows, training_rows).all(axis=1)
        return PairList(np.searchsorted(training_rows, rows[is_training]), scores[is_training])

    @cached_property
    def held_out_comparisons(self) -> PairList:
        """The comparisons with an image that training never sees, as rows of the main dataset."""
        rows, scores, _ = self._annotations
        held_out_rows = np.concatenate(
            [self.get_split_rows(self.main_name, split) for split in ("val", "test")]
        )
        usable_rows = np.concatenate([held_out_rows, self.get_split_rows(self.main_name)])
        is_usable = np.isin(rows, usable_rows).all(axis=1)
        is_held_out = is_usable & np.isin(rows, held_out_rows).any(axis=1)
        return PairList(rows[is_held_out], scores[is_held_out])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all the labels or comparisons that the rating network learns from."""
        if self.recipe.rating.comparison_files:
            comparisons = self.training_comparisons
            supervision = [(comparisons.pairs.tolist(), comparisons.scores.tolist())]
        else:
            supervision = [
                (labels.tolist(), self.datasets[name].table.parse_splits())
                for name, labels in self.labels.items()
            ]
        return compute_hash([msgspec.json.encode(supervision)])

    def get_split_rows(self, name: str, split: str = "train") -> IndexArray:
        """Return the rows of a dataset's split that the recipe may use, in ascending order."""
        rating = self.recipe.rating
        dataset = self.datasets[name]
        hold_out_interval = rating.hold_out_interval
        if rating.comparison_files:
            hold_out_interval *= 2  # either of its two images takes a comparison out of training
        rows = dataset.get_split_rows(split, hold_out_interval)
        if self.recipe.attribute.adults_only and len(rows):
            rows = rows[self._adult_masks[name][rows]]
        if split == "train" and rating.max_image_count:
            return rows[: rating.max_image_count]
        return rows

    def get_evaluation_rows(self, name: str) -> tuple[str, IndexArray]:
        """Return "test" and a dataset's test rows, or if it has none, "val" and those rows."""
        split = "test" if len(self.get_split_rows(name, "test")) else "val"
        return split, self.get_split_rows(name, split)

    def concatenate_crops(
        self, names: Sequence[str], size: int, split: str = "train"
    ) -> ConcatImageDataset:
        """Return the rating crops of one split of several datasets, for an input side of `size`."""
        return ConcatImageDataset(
            [
                (self.datasets[name].load_rating_crops(size), self.get_split_rows(name, split))
                for name in names
            ]
        )

    def concatenate_labels(self, names: Sequence[str], split: str = "train") -> Array:
        """Return the labels of the images that `concatenate_crops` returns."""
        return np.concatenate(
            [self.labels[name][self.get_split_rows(name, split)] for name in names]
        )

    def create_validation_pairs(self, size: int) -> tuple[ConcatImageDataset, PairList] | None:
        """Return held-out rating crops and comparisons with a winner among them, if there are any.

        They are the user's held-out comparisons, or else are simulated from the "val" labels.
        """
        if self.recipe.rating.comparison_files:
            comparisons = self.held_out_comparisons
        else:
            rows = self.get_split_rows(self.main_name, "val")[:MAX_VALIDATION_PAIR_COUNT]
            pairs = np.column_stack([rows, np.random.default_rng(0).permutation(rows)])
            first_labels, second_labels = torch.from_numpy(self.main_labels[pairs]).T
            scores = compute_pair_scores(
                first_labels - second_labels, self.recipe.rating.tie_margin
            )
            comparisons = PairList(pairs, scores.numpy())
        comparisons = comparisons.remove_ties()
        if not len(comparisons.pairs):
            return None
        rows, indices = np.unique(
            comparisons.pairs[:MAX_VALIDATION_PAIR_COUNT], return_inverse=True
        )
        images = ConcatImageDataset([(self.main.load_rating_crops(size), rows)])
        return images, PairList(indices, comparisons.scores[:MAX_VALIDATION_PAIR_COUNT])

    @cached_property
    def _adult_masks(self) -> dict[str, Array]:
        return {name: compute_adult_mask(dataset) for name, dataset in self.datasets.items()}

    def _validate_rows(self) -> None:
        for name, dataset in self.datasets.items():
            if unusable_count := (~dataset.is_usable).sum():
                logger.warning(
                    "%s: no face was found in %d of %d images", name, unusable_count, len(dataset)
                )
        training_count = len(self.get_split_rows(self.main_name))
        if training_count < MIN_TRAINING_IMAGE_COUNT:
            raise InputError(
                f"{self.main.directory} has {training_count} usable training images, and the "
                f"minimum is {MIN_TRAINING_IMAGE_COUNT}"
            )
        has_comparisons = bool(self.recipe.rating.comparison_files)
        if has_comparisons and not len(self.training_comparisons.remove_ties().pairs):
            raise InputError(
                f"There are no training comparisons with a winner in {self.main.directory}"
            )


def defines_units(labels: Array, *, is_partial: bool) -> bool:
    """Return whether `labels` are measurements, and not missing or binary.

    Args:
        labels: One value per row, NaN where it is missing.
        is_partial: Whether the labels only supplement comparisons. Then exactly two labels with
            different values are measurements too.
    """
    known_labels = labels[np.isfinite(labels)]
    distinct_count = len(np.unique(known_labels))
    return distinct_count > 2 or (is_partial and distinct_count == len(known_labels) == 2)


def _open_dataset(recipe: SliderRecipe, directory: Path, cache_directory: Path) -> ImageDataset:
    is_face = recipe.attribute.subject == "faces"
    if not is_face and contains_mnist(directory):
        return MnistDataset(directory, cache_directory)
    table = read_dataset_table(directory, include_unlisted=bool(recipe.rating.comparison_files))
    dataset_type = FaceDataset if is_face else ImageDataset
    return dataset_type(directory, cache_directory, table)


def compute_adult_mask(dataset: ImageDataset) -> Array:
    """Return whether `age_policy` classes each row as an adult, by the age pack's rating."""
    pack = load_slider_packs()[AGE]

    def predict_age(row: int) -> Array:
        rating = predict_rating(pack, dataset.read_image(row), dataset.get_region(row))
        return np.array(dataclasses.astuple(rating))

    ratings = dataset.compute_cached_array(f"age_ratings-{pack.digest}", predict_age)
    age_classes = (
        classify_age(Rating(*values), pack.manifest.scale)
        for values in ratings[np.arange(len(dataset))].tolist()
    )
    return np.array([age_class is AgeClass.ADULT for age_class in age_classes])
