"""The losses of the networks that learn from labeled face crops: the rater and the regressors."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.data.face_attributes import AGE, ATTRIBUTES
from training.data.face_augmentation import (
    augment_crops,
    create_corrupted_copies,
    create_resaved_copies,
)
from training.engine.device import create_autocast
from training.models.face_rater import FaceRater
from training.models.face_regressor import FaceRegressor
from training.tasks.rating_losses import ELO_NOISE_STD

ATTRIBUTE_WEIGHTS = (2.0, 1.0, 0.3, 0.3)


def convert_labels_to_logits(labels: Tensor, dataset_ids: Tensor) -> Tensor:
    """Put the attributes' labels on a scale whose differences are logits of a comparison.

    Age is logarithmic and common to all datasets. The others are standardized in each dataset.
    `labels` has a column per attribute, then per covariate, and NaN where a label is missing.
    """
    logits = labels.clone()
    logits[:, AGE] = 12 * torch.log(labels[:, AGE] + 10)
    for dataset_id in dataset_ids.unique():
        scores = labels[dataset_ids == dataset_id, 1 : len(ATTRIBUTES)]
        scores = scores - scores.nanmean(0)
        logits[dataset_ids == dataset_id, 1 : len(ATTRIBUTES)] = (
            2.7 * scores / scores.square().nanmean(0).sqrt()
        )
    return logits


def compute_covariate_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the binary cross-entropy over the labels that are not NaN."""
    return functional.binary_cross_entropy_with_logits(
        logits, labels.nan_to_num(), (~labels.isnan()).float()
    )


def compute_rater_losses(
    rater: FaceRater, crops: Tensor, labels: Tensor, dataset_ids: Tensor
) -> dict[str, Tensor]:
    """Return the weighted losses of one batch, in which every two faces form a comparison.

    Args:
        rater: The network, in training mode.
        crops: Shape (batch, 3, size, size), from 0 to 1.
        labels: Rows of `convert_labels_to_logits`.
        dataset_ids: Shape (batch,). Only ages are compared across datasets.
    """
    batch_size = len(crops)
    twin_count = batch_size // 6
    crops = augment_crops(crops)
    copies = [
        create_resaved_copies(crops[:twin_count]),
        create_corrupted_copies(crops[-twin_count:]),
    ]
    with create_autocast(crops.device, enabled=crops.is_cuda):
        features = rater.extract_features(torch.cat([crops, *copies]))

    # Eq. 2, with the expectation over the ratings in closed form (MacKay 1992).
    means, sigmas = (x.T for x in rater.rate_features(features[:batch_size], use_dropout=True))
    variances = sigmas[:, :, None].square() + sigmas[:, None].square()
    logits = (means[:, :, None] - means[:, None]) / (1 + math.pi / 8 * variances).sqrt()
    targets = labels[:, : len(ATTRIBUTES)].T
    scores = torch.sigmoid(targets[:, :, None] - targets[:, None])
    is_comparable = ~scores.isnan()
    is_comparable[1:] &= dataset_ids[:, None] == dataset_ids
    rank_losses = functional.binary_cross_entropy_with_logits(
        logits, scores.nan_to_num(), is_comparable.float(), reduction="none"
    ).sum((1, 2)) / is_comparable.sum((1, 2)).clamp(min=1)

    means, sigmas = rater.rate_features(features)
    sigmas = (sigmas.square() + ELO_NOISE_STD**2).sqrt()
    resaved = slice(batch_size, batch_size + twin_count)
    drift = (means[:twin_count] - means[resaved]).abs() / (means[:batch_size].std(0) + 0.5)
    # The KL divergence of a corrupted copy's rating from the clear one's, which widens its σ.
    clear = slice(batch_size - twin_count, batch_size)
    ratio = sigmas[-twin_count:] / sigmas[clear]
    error = (means[-twin_count:] - means[clear].detach()) / sigmas[clear].detach()
    divergence = ratio.log() + (1 + error.square()) / (2 * ratio.square()) - 0.5
    return {
        **{
            name: weight * loss
            for name, weight, loss in zip(ATTRIBUTES, ATTRIBUTE_WEIGHTS, rank_losses, strict=True)
        },
        "covariates": compute_covariate_loss(
            rater.covariate_head(features[:batch_size]), labels[:, len(ATTRIBUTES) :]
        ),
        "consistency": 0.5 * drift.mean(),
        "uncertainty": 0.15 * divergence.mean(),
    }


def standardize_labels(labels: Tensor, dataset_ids: Tensor) -> Tensor:
    """Return age as (years - 40) / 15, and other attributes as z-scores within their dataset."""
    targets = labels.clone()
    targets[:, 0] = (labels[:, 0] - 40) / 15
    for dataset_id in dataset_ids.unique():
        scores = labels[dataset_ids == dataset_id, 1 : len(ATTRIBUTES)]
        scores = scores - scores.nanmean(0)
        targets[dataset_ids == dataset_id, 1 : len(ATTRIBUTES)] = (
            scores / scores.square().nanmean(0).sqrt()
        )
    return targets


def compute_regressor_losses(
    regressor: FaceRegressor, crops: Tensor, targets: Tensor
) -> dict[str, Tensor]:
    """Return the weighted losses of one batch. `targets` holds rows of `standardize_labels`."""
    outputs = regressor(augment_crops(crops))
    count = len(ATTRIBUTES)
    is_labeled = ~targets[:, :count].isnan()
    errors = functional.smooth_l1_loss(
        outputs[:, :count], targets[:, :count].nan_to_num(), reduction="none", beta=0.3
    )
    errors = (errors * is_labeled).sum(0) / is_labeled.sum(0).clamp(min=1)
    losses = {
        name: weight * error
        for name, weight, error in zip(ATTRIBUTES, ATTRIBUTE_WEIGHTS, errors, strict=True)
    }
    return losses | {
        "covariates": 3 * compute_covariate_loss(outputs[:, count:], targets[:, count:])
    }
