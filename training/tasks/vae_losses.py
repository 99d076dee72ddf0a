"""The terms of Eq. 3 in Helbling, "Oracle Guided Image Synthesis", and additional regularizers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.search.core.triplet_moments import Normal, compute_tau_moments
from training.config.schema import RelativeConfig

PERCEPTUAL_PATCH_SIZE = 48
BENDING_WEIGHT = 50


def sample_normal(features: Normal) -> Tensor:
    """Return one reparameterized sample of `features`."""
    return features.mean + features.sigma * torch.randn_like(features.mean)


def compute_kl_divergence(features: Normal) -> Tensor:
    """Return the KL divergence from N(0, I), in nats per image."""
    mean, sigma = features
    return ((mean.square() + sigma.square() - 1) / 2 - sigma.log()).sum(1).mean()


def select_triplet_features(r: Normal, triplets: Tensor) -> list[Normal]:
    """Return the features of the anchors, positives and negatives of (n, 3) `triplets`."""
    return [Normal(r.mean[indices], r.sigma[indices]) for indices in triplets.T]


def compute_triplet_loss(r: Normal, triplets: Tensor, config: RelativeConfig) -> Tensor:
    """Return the Bayesian triplet loss of Eq. 5, or the hinge loss on a sample of `r`."""
    if config.loss == "bayesian":
        moments = compute_tau_moments(*select_triplet_features(r, triplets))  # Eqs. 7 and 8
        mean, variance = (terms.sum(1) for terms in moments)
        return -torch.special.log_ndtr((-config.margin - mean) / (variance + 1e-8).sqrt()).mean()
    anchor, positive, negative = sample_normal(r)[triplets.T]
    tau = (anchor - positive).square().sum(1) - (anchor - negative).square().sum(1)
    return functional.relu(tau + config.margin).mean()


def compute_shape_loss(flow: Tensor, landmarks: Tensor, average_shape: Tensor) -> Tensor:
    """Return how far `flow` is from a smooth map of `landmarks` to `average_shape`."""
    sampled_flow = functional.grid_sample(
        flow, landmarks[:, None], padding_mode="border", align_corners=False
    )
    error = functional.smooth_l1_loss(
        sampled_flow[:, :, 0].mT, average_shape - landmarks, beta=0.005
    )
    bending_energy = sum(flow.diff(2, axis).square().mean() for axis in (2, 3))
    return error + BENDING_WEIGHT * bending_energy


def compute_leakage_loss(r: Tensor, z: Tensor) -> Tensor:
    """Return the squared covariance of `r` and `z`, summed over all pairs of dimensions.

    Each image's product with itself is excluded, because in a small batch it would only shrink z.
    """
    r_gram, z_gram = ((x - x.mean(0)) @ (x - x.mean(0)).T for x in (r.detach(), z))
    products = r_gram * z_gram
    return (products.sum() - products.trace()) / (len(r) * (len(r) - 1))


def compute_perceptual_loss(network: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    """Return the relative distance in `network`'s features, which penalizes blurred edges.

    It compares one patch near the center of each image, because whole images cost far more.
    """
    size = PERCEPTUAL_PATCH_SIZE
    max_offset = max(images.shape[-1] - size, 0)
    offsets = (max_offset * torch.rand(len(images), 2, 2).mean(2)).long().tolist()  # on the host

    def compute_patch_features(batch: Tensor) -> list[Tensor]:
        pairs = zip(batch, offsets, strict=True)
        return network(
            torch.stack([image[:, y : y + size, x : x + size] for image, (y, x) in pairs])
        )

    levels = zip(compute_patch_features(images), compute_patch_features(targets), strict=True)
    losses = [functional.l1_loss(features, target) / target.mean() for features, target in levels]
    return torch.stack(losses).mean().float()
