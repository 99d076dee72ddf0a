"""The ranking losses of PC-GAN (Han et al. 2020, Eqs. 1 to 3), and two regularizers."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from training.config.schema import RankLoss
from training.data.pair_sampling import compute_pair_scores

MONTE_CARLO_SAMPLE_COUNT = 64  # the paper's M
SLOPE_NEIGHBOR_COUNT = 6
# The logistic of Eq. 1 is also noise, and σ learns only the excess. This is one image's part of it.
ELO_NOISE_STD = math.pi / math.sqrt(6)


def simulate_comparisons(labels: Tensor, tie_margin: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return the first and second indices of every pair in a batch, and the first's score."""
    first, second = torch.triu_indices(len(labels), len(labels), 1, device=labels.device)
    return first, second, compute_pair_scores(labels[first] - labels[second], tie_margin)


def compute_rank_loss(
    mean_differences: Tensor, standard_deviations: Tensor, scores: Tensor, kind: RankLoss
) -> Tensor:
    """Return the mean loss of comparisons whose rating difference is normally distributed.

    Args:
        mean_differences: The mean of the first rating minus the second, of shape (pairs,).
        standard_deviations: The standard deviation of that difference.
        scores: The first image's score: 1 for a win, 0.5 for a tie, 0 for a loss.
        kind: The estimator. Noise can only raise the upper bound of Eq. 3, so σ collapses under
            it. Eq. 2 has no such bias.
    """
    if kind == "transitive":
        return binary_cross_entropy_with_logits(mean_differences / standard_deviations, scores)
    noise = torch.randn(MONTE_CARLO_SAMPLE_COUNT, len(scores), device=scores.device)
    samples = mean_differences + standard_deviations * noise
    log_probabilities = logsigmoid(torch.stack([samples, -samples]))  # Eq. 1
    if kind == "monte_carlo":  # Eq. 2
        log_win, log_loss = log_probabilities.logsumexp(1) - math.log(MONTE_CARLO_SAMPLE_COUNT)
    else:  # Eq. 3
        log_win, log_loss = log_probabilities.mean(1)
    return -(scores * log_win + (1 - scores) * log_loss).mean()


def compute_consistency_loss(ratings: Tensor, copy_ratings: Tensor, labels: Tensor) -> Tensor:
    """Return the mean distance of the first ratings from their copies', in label deviations.

    Each distance is converted by the batch's local slope, so rescaling the ratings has no effect.
    """
    copy_count = len(copy_ratings)
    sorted_ratings, order = ratings.sort()
    sorted_labels = labels.sort().values
    ranks = order.argsort()[:copy_count]
    low = (ranks - SLOPE_NEIGHBOR_COUNT).clamp(min=0)
    high = (ranks + SLOPE_NEIGHBOR_COUNT).clamp(max=len(ratings) - 1)
    rating_ranges = sorted_ratings[high] - sorted_ratings[low]
    slopes = (sorted_labels[high] - sorted_labels[low]) / (rating_ranges + 1e-3)
    return ((ratings[:copy_count] - copy_ratings).abs() * slopes).mean() / (labels.std() + 1e-6)


def compute_uncertainty_loss(
    mean: Tensor, sigma: Tensor, clean_mean: Tensor, clean_sigma: Tensor
) -> Tensor:
    """Return the KL divergence between the ratings of clean images and of corrupted copies.

    At the minimum, σ² is the clean σ² plus the squared error that the corruption causes, as the
    law of total variance requires. Both σ get gradients only through their ratio, because each
    would otherwise raise the other without bound.
    """
    sigma = add_elo_noise(sigma)
    clean_sigma = add_elo_noise(clean_sigma)
    ratio = sigma / clean_sigma
    error = (mean - clean_mean.detach()) / clean_sigma.detach()
    return (ratio.log() + (1 + error.square()) / (2 * ratio.square()) - 0.5).mean()


def add_elo_noise(sigma: Tensor) -> Tensor:
    """Return `sigma` combined with the noise of the logistic in Eq. 1."""
    return (sigma.square() + ELO_NOISE_STD**2).sqrt()
