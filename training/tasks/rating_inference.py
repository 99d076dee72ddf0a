"""Rates the rows of a dataset with a trained rating network, and caches the result."""

from dataclasses import dataclass

import numpy as np
import torch

from app.common.arrays import Array, IndexArray
from app.common.filesystem import compute_hash
from app.inference.rating import compute_predictive_moments
from training.data.datasets import ImageDataset
from training.engine.image_ops import convert_to_network_input, resize_planes
from training.models.rating_network import RatingNetwork
from training.tasks.rating_losses import ELO_NOISE_STD


@dataclass(frozen=True, kw_only=True)
class RatedRows:
    """The Elo ratings of some rows of a dataset.

    Attributes:
        sigmas: The predictive σ of PC-GAN's Eq. 5, with its aleatoric and epistemic parts.
    """

    dataset: ImageDataset
    rows: IndexArray
    means: Array
    sigmas: Array

    @property
    def label_sigmas(self) -> Array:
        """The σ including the Elo noise, which a pack reports and measures its interval in."""
        return np.hypot(self.sigmas, ELO_NOISE_STD)


@torch.no_grad()
def rate_rows(network: RatingNetwork, dataset: ImageDataset, rows: IndexArray) -> RatedRows:
    """Return the ratings of `rows` by a `network` in evaluation mode."""
    crops = dataset.load_rating_crops(network.image_size)
    weight = network.output.weight

    def compute_moments(batch_rows: IndexArray) -> Array:
        images = convert_to_network_input(crops.gather_rows(batch_rows, weight.device))
        means, sigmas, _ = network(resize_planes(images, network.image_size))
        mean, aleatoric_variance, epistemic_variance = compute_predictive_moments(
            means.cpu().numpy(), sigmas.cpu().numpy()
        )
        return np.stack([mean, np.sqrt(aleatoric_variance + epistemic_variance)], axis=1)

    digest = compute_hash([weight.detach().cpu().numpy().tobytes(), rows.tobytes()])
    moments = dataset.compute_cached_batches(f"ratings-{digest}", compute_moments, rows)[rows]
    return RatedRows(dataset=dataset, rows=rows, means=moments[:, 0], sigmas=moments[:, 1])
