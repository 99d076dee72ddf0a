"""Candidate pairs for the next question, and their expected information gain."""

from typing import Literal

import numpy as np

from app.common.arrays import FloatArray, IndexArray
from app.common.information import compute_information_gain
from app.search.core.posterior import Posterior
from app.search.core.response_model import PairFeatures, ResponseModel
from app.search.core.triplet_moments import Normal

SelectorName = Literal["infogain", "random"]  # the paper uses "random"

CANDIDATE_COUNT = 160
MONTE_CARLO_SAMPLE_COUNT = 256


def estimate_information_gain(
    model: ResponseModel, posterior: Posterior, pairs: PairFeatures, rng: np.random.Generator
) -> FloatArray:
    """Return the mutual information between each pair's answer and the target point, in nats."""
    samples = rng.choice(posterior.samples, MONTE_CARLO_SAMPLE_COUNT, replace=False)
    return compute_information_gain(model.compute_probabilities(samples, pairs))


def sample_bisecting_pairs(
    posterior: Posterior, max_offset: float, rng: np.random.Generator
) -> FloatArray:
    """Return pairs of points whose bisecting planes cut the posterior near its median.

    Their directions favor the posterior's widest axes, and each point is at most `max_offset` from
    the center of its pair. The shape is (2, CANDIDATE_COUNT, dimensions).
    """
    directions = rng.standard_normal((CANDIDATE_COUNT, len(posterior.mean))) @ posterior.covariance
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    median = np.median(posterior.samples, axis=0)
    centers = median + 0.25 * (rng.choice(posterior.samples, CANDIDATE_COUNT) - median)
    offsets = directions * max_offset * rng.uniform(0.3, 1, (CANDIDATE_COUNT, 1))
    return np.stack([centers + offsets, centers - offsets])


def prefilter_candidate_pairs(posterior: Posterior, pool: Normal) -> tuple[IndexArray, IndexArray]:
    """Return the indices in `pool` of both sides of at most CANDIDATE_COUNT pairs.

    The score is a cheap proxy for information gain: the variance of a pair's evidence under the
    posterior, relative to the pair's noise and to its imbalance at the posterior mean.
    """
    offsets = pool.mean - posterior.mean
    first, second = np.triu_indices(len(offsets), 1)
    gram = offsets @ posterior.covariance @ offsets.T
    signal = 4 * (gram[first, first] + gram[second, second] - 2 * gram[first, second])
    squared_distances = np.square(offsets).sum(axis=1)
    noise = 4 * ((offsets**2 + posterior.covariance.diagonal()) * pool.sigma**2).sum(axis=1)
    imbalance = np.square(squared_distances[first] - squared_distances[second])
    scores = signal / (noise[first] + noise[second] + 2 * imbalance + 1e-12)
    best_indices = np.argsort(-scores, kind="stable")[:CANDIDATE_COUNT]
    return first[best_indices], second[best_indices]
