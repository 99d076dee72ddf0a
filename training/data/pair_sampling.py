"""Fixed lists of comparisons: collected ones, or ones simulated by a strategy of PC-GAN."""

from collections.abc import Callable
from typing import Any, override

import numpy as np
import torch
from torch import Tensor

from app.common.arrays import Array, IndexArray
from training.config.schema import RatingConfig

ACQUISITION_PROGRESS = (0.2, 0.35, 0.5)  # the fractions of training at which pairs are added
CANDIDATES_PER_PAIR = 4


class PairList:
    """A list of n comparisons.

    Attributes:
        pairs: The two image indices of each comparison, of shape (n, 2).
        scores: The first image's score, of shape (n,): 1 for a win, 0.5 for a tie, 0 for a loss.
    """

    def __init__(self, pairs: IndexArray, scores: Array) -> None:
        self.pairs = pairs
        self.scores = scores

    def remove_ties(self) -> PairList:
        """Return a new list of the comparisons that have a winner."""
        has_winner = self.scores != 0.5
        return PairList(self.pairs[has_winner], self.scores[has_winner])

    def acquire_pairs(self, progress: float, rate_all_images: Callable[[], Array]) -> None:
        """Let an active strategy add pairs. A plain list never grows.

        Args:
            progress: The elapsed fraction of training.
            rate_all_images: Returns the network's current rating of every image.
        """

    def state_dict(self) -> dict[str, Any]:
        """Return the pairs and their scores for a checkpoint."""
        return {"pairs": torch.tensor(self.pairs), "scores": torch.tensor(self.scores)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the pairs and their scores from a checkpoint."""
        self.pairs = state["pairs"].numpy()
        self.scores = state["scores"].numpy()


class SimulatedPairList(PairList):
    """Comparisons that are simulated from labels by `config.strategy` (PC-GAN, Table 1).

    Every strategy asks the same number of questions. All but "random" start with a random quarter.
    """

    def __init__(self, labels: Array, config: RatingConfig, seed: int) -> None:
        self._labels = add_label_noise(labels, config.label_noise, seed)
        self._config = config
        self._seed = seed
        self._acquisition_progress = () if config.strategy == "random" else ACQUISITION_PROGRESS
        round_count = len(self._acquisition_progress) + 1
        self._round_size = max(1, round(config.pairs_per_image * len(labels) / round_count))
        pairs = self._sample_pairs(self._round_size, np.random.default_rng([seed, 0]))
        super().__init__(pairs, self._simulate_scores(pairs))

    @override
    def acquire_pairs(self, progress: float, rate_all_images: Callable[[], Array]) -> None:
        strategy = self._config.strategy
        blocks_per_round = 2 if strategy == "hard_pseudo" else 1
        completed_rounds = (len(self.pairs) // self._round_size - 1) // blocks_per_round
        if completed_rounds >= sum(progress >= start for start in self._acquisition_progress):
            return
        rng = np.random.default_rng([self._seed, completed_rounds + 1])
        ratings = rate_all_images()
        candidates = self._sample_pairs(CANDIDATES_PER_PAIR * self._round_size, rng)
        differences = ratings[candidates[:, 0]] - ratings[candidates[:, 1]]
        order = np.abs(differences).argsort(kind="stable")
        hard_indices = order[: self._round_size]
        easy_indices = order[-self._round_size :]
        queried_pairs = candidates[easy_indices if strategy == "easy" else hard_indices]
        self._append_pairs(queried_pairs, self._simulate_scores(queried_pairs))
        if strategy == "hard_pseudo":
            self._append_pairs(candidates[easy_indices], differences[easy_indices] > 0)

    def _append_pairs(self, pairs: IndexArray, scores: Array) -> None:
        self.pairs = np.concatenate([self.pairs, pairs])
        self.scores = np.concatenate([self.scores, scores], dtype=np.float32)

    def _sample_pairs(self, count: int, rng: np.random.Generator) -> IndexArray:
        """Pair neighbors in random permutations, so that each image is in equally many pairs."""
        even_count = len(self._labels) // 2 * 2
        permutations = [
            rng.permutation(len(self._labels))[:even_count]
            for _ in range(2 * count // even_count + 1)
        ]
        return np.concatenate(permutations).reshape(-1, 2)[:count]

    def _simulate_scores(self, pairs: IndexArray) -> Array:
        first_labels, second_labels = torch.from_numpy(self._labels[pairs]).T
        return compute_pair_scores(first_labels - second_labels, self._config.tie_margin).numpy()


def compute_pair_scores(differences: Tensor, tie_margin: float) -> Tensor:
    """Map label differences to scores: 0.5 within `tie_margin`, otherwise 1 or 0 by their sign."""
    return torch.where(differences.abs() <= tie_margin, 0.5, (differences > 0).float())


def add_label_noise(labels: Array, width: float, seed: int) -> Array:
    """Add a centered uniform error of `width` to each label, as in PC-GAN's experiments."""
    return labels + np.random.default_rng(seed).uniform(-width / 2, width / 2, len(labels))
