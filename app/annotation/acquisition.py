"""Orders the candidate questions of an annotation session. Images are identified by index."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence

import numpy as np
from scipy.special import expit

from app.common.arrays import FloatArray
from app.common.information import compute_information_gain

PARTNER_CANDIDATE_COUNT = 24
NEW_RATING_COUNT = 4  # the most images that are rated for one question, to keep it fast
QUADRATURE_NODES, QUADRATURE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)

type RatingMoments = tuple[float, float]  # the mean and the variance of an Elo rating


def compute_comparison_gain(mean_differences: FloatArray, variances: FloatArray) -> FloatArray:
    """Return the information gain, in nats, of comparing each pair of images.

    Args:
        mean_differences: The mean of each pair's normally distributed rating difference, (n,).
        variances: The variance of that difference, (n,).
    """
    win_probabilities = expit(mean_differences + np.sqrt(variances) * QUADRATURE_NODES[:, None])
    probabilities = np.stack([win_probabilities, 1 - win_probabilities])
    return compute_information_gain(probabilities, QUADRATURE_WEIGHTS)


class PartnerRanker:
    """Finds the comparisons that would teach a rating network the most, and caches ratings."""

    def __init__(self) -> None:
        self._ratings: dict[int, RatingMoments] = {}

    def rank_partners(
        self, indices: Sequence[int], rate_image: Callable[[int], RatingMoments | None]
    ) -> list[int]:
        """Return partners for the least shown image, the most informative first.

        Args:
            indices: The readable images, the least shown first.
            rate_image: Returns the rating of the image at an index, or None if it is unreadable.
        """
        for index in indices[:NEW_RATING_COUNT]:
            if index not in self._ratings and (rating := rate_image(index)):
                self._ratings[index] = rating
        rated_indices = (index for index in indices[1:] if index in self._ratings)
        partners = list(itertools.islice(rated_indices, PARTNER_CANDIDATE_COUNT))
        if not partners or indices[0] not in self._ratings:
            return []
        mean, variance = self._ratings[indices[0]]
        partner_means, partner_variances = np.array([self._ratings[index] for index in partners]).T
        gains = compute_comparison_gain(partner_means - mean, partner_variances + variance)
        return [partners[rank] for rank in np.argsort(-gains)]


def iterate_all_questions(
    indices: Sequence[int],
    image_count: int,
    unreadable_indices: Container[int],
    rng: np.random.Generator,
) -> Iterator[list[int]]:
    """Yield every question about `image_count` images, with its sides in random order.

    Questions about the first of `indices` come first. `unreadable_indices` may grow between two
    questions, and those images are then skipped.
    """
    for position, last in enumerate(indices):
        earlier = [index for index in indices[:position] if index not in unreadable_indices]
        for others in itertools.combinations(earlier, image_count - 1):
            first, *rest = group = (*others, last)
            if any(index in unreadable_indices for index in group):
                continue
            # Each image of a triplet is the anchor once.
            for *anchor, left, right in (group, (*rest, first), (rest[-1], first, *rest[:-1])):
                yield [*anchor, *rng.permutation([left, right]).tolist()]
