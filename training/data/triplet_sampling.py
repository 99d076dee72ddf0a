"""Triplets from a user's files, or simulated from metadata.

A triplet is three indices: an anchor, a positive, and a negative that is farther from the anchor.
"""

import logging
from collections.abc import Sequence
from typing import Protocol, override

import numpy as np

from app.annotation.comparisons import SECOND_WINS, TIE
from app.common.arrays import Array, IndexArray
from app.common.errors import InputError
from training.config.schema import SearchRecipe
from training.data.annotations import read_annotated_rows
from training.data.datasets import assign_validation_split
from training.data.search_dataset import SPLITS, SearchDataset

TRIPLETS_PER_IMAGE = 64  # simulated in each batch: they cost far less than its images do
HELD_OUT_TRIPLET_COUNT = 20_000

logger = logging.getLogger(__name__)


class TripletSampler(Protocol):
    """A source of triplets.

    Attributes:
        fingerprint: Bytes that change whenever the training triplets do.
    """

    fingerprint: bytes

    def sample_triplets(
        self, image_count: int, rng: np.random.Generator
    ) -> tuple[IndexArray, IndexArray]:
        """Return up to `image_count` training rows, and (n, 3) triplets of indices into those."""

    def get_held_out_triplets(self, split: str) -> IndexArray:
        """Return the triplets of "val" or "test" as dataset rows, of shape (n, 3)."""


class SimulatedTripletSampler(TripletSampler):
    """Orders random triplets by their distances in the metadata, scaled by each column's range.

    Each image's metadata gets its noise once, as in the paper. Test triplets get none.

    Args:
        dataset: A dataset with at least one metadata column.
        noise: The noise's standard deviation, as a multiple of each column's.
        seed: The seed of the noise.
    """

    def __init__(self, dataset: SearchDataset, noise: float, seed: int) -> None:
        self._rows = dataset.rows
        ranges = np.ptp(dataset.metadata[self._rows["train"]], axis=0)
        if not ranges.all():
            raise InputError(
                f"Column {ranges.argmin() + 1} of `relative.metadata` never varies in "
                f"{dataset.directory}"
            )
        self._clean_metadata = dataset.metadata / ranges
        noise_std = noise * self._clean_metadata[self._rows["train"]].std(axis=0)
        self._noisy_metadata = np.random.default_rng(seed).normal(self._clean_metadata, noise_std)
        self.fingerprint = dataset.metadata.round(3).tobytes()

    @override
    def sample_triplets(
        self, image_count: int, rng: np.random.Generator
    ) -> tuple[IndexArray, IndexArray]:
        training_rows = self._rows["train"]
        rows = rng.choice(training_rows, image_count, replace=image_count > len(training_rows))
        triplet_count = TRIPLETS_PER_IMAGE * image_count
        return rows, _simulate_triplets(self._noisy_metadata[rows], triplet_count, rng)

    @override
    def get_held_out_triplets(self, split: str) -> IndexArray:
        rows = self._rows[split]
        if len(rows) < 3:
            return np.zeros((0, 3), int)
        metadata = self._clean_metadata if split == "test" else self._noisy_metadata
        rng = np.random.default_rng(0)
        return rows[_simulate_triplets(metadata[rows], HELD_OUT_TRIPLET_COUNT, rng)]


class ListedTripletSampler(TripletSampler):
    """Draws from the triplets in a user's files, without the ties.

    A triplet that shows a test image is a test triplet, whatever split it is marked with.
    """

    def __init__(self, dataset: SearchDataset, file_names: Sequence[str], attribute: str) -> None:
        triplets, scores, marked_splits = read_annotated_rows(
            dataset.directory, dataset.names, file_names, attribute=attribute, images_per_question=3
        )
        triplets = _swap_candidates(triplets, scores == SECOND_WINS)
        is_usable = np.isin(triplets, np.concatenate([*dataset.rows.values()])).all(axis=1)
        if not is_usable.all():
            logger.warning("Skipped %d triplets with an image without a face", (~is_usable).sum())
        is_usable &= scores != TIE
        is_test = np.isin(triplets, dataset.rows["test"]).any(axis=1)
        splits = assign_validation_split(
            np.where(is_test, "test", marked_splits)[is_usable].tolist()
        )
        self._triplets = {split: triplets[is_usable][splits == split] for split in SPLITS}
        if not len(self._triplets["train"]):
            raise InputError(f"There are no triplets to train on in {dataset.directory}")
        self.fingerprint = self._triplets["train"].tobytes()

    @override
    def sample_triplets(
        self, image_count: int, rng: np.random.Generator
    ) -> tuple[IndexArray, IndexArray]:
        rows = rng.choice(self._triplets["train"], image_count // 3).ravel()
        return rows, np.arange(len(rows)).reshape(-1, 3)

    @override
    def get_held_out_triplets(self, split: str) -> IndexArray:
        return self._triplets[split]


def create_triplet_sampler(dataset: SearchDataset, recipe: SearchRecipe) -> TripletSampler | None:
    """Return the recipe's source of triplets, or None if it names neither files nor metadata."""
    config = recipe.relative
    if files := config.triplet_files:
        file_names = [files] if isinstance(files, str) else files
        return ListedTripletSampler(dataset, file_names, recipe.subject.name)
    if config.metadata_columns:
        return SimulatedTripletSampler(dataset, config.noise, recipe.seed)
    return None


def _simulate_triplets(metadata: Array, count: int, rng: np.random.Generator) -> IndexArray:
    """Draw `count` triplets, drop those that repeat an index, and order the rest by distance."""
    triplets = rng.integers(len(metadata), size=(count, 3))
    triplets = triplets[(triplets != np.roll(triplets, 1, axis=1)).all(axis=1)]
    distances = np.linalg.norm(metadata[triplets[:, 1:]] - metadata[triplets[:, :1]], axis=2)
    return _swap_candidates(triplets, distances[:, 0] > distances[:, 1])


def _swap_candidates(triplets: IndexArray, mask: Array) -> IndexArray:
    """Exchange the positive and the negative wherever `mask` is true."""
    return np.where(mask[:, None], triplets[:, [0, 2, 1]], triplets)
