"""Fits the map from Elo ratings to a slider's units, and the width of its prediction interval."""

import math

import numpy as np

from app.common.arrays import Array
from app.common.errors import InputError
from app.models.manifest import Attribute, Scale
from training.engine.errors import TrainingError
from training.tasks.rating_inference import RatedRows

QUANTILES = np.array([0, 1, 3, 6, 12, 20, 30, 40, 50, 60, 70, 80, 88, 94, 97, 99, 100]) / 100
INTERVAL_COVERAGE = 0.9
NORMAL_INTERVAL_SIGMAS = 1.645
FOLD_COUNT = 20
MIN_CURVE_LABEL_COUNT = 30
MIN_INTERVAL_LABEL_COUNT = 19
CONSTANT_RATING_MESSAGE = "Training failed: the network gives every picture the same rating"


def fit_unitless_scale(rated: RatedRows, attribute: Attribute) -> Scale:
    """Return a scale that spans the training images, with an uncalibrated interval.

    Raises:
        TrainingError: If the ratings are constant.
    """
    low, high = np.percentile(rated.means, (0.5, 99.5)).round(4).tolist()
    if not low < high:
        raise TrainingError(CONSTANT_RATING_MESSAGE)
    values = (attribute.knots[0], attribute.knots[-1])
    return Scale((low, high), values, NORMAL_INTERVAL_SIGMAS, is_calibrated=False)


def fit_labeled_scale(rated: RatedRows, labels: Array, attribute: Attribute) -> Scale:
    """Return a scale fitted to held-out `labels`, with a cross-conformal interval.

    Each residual comes from a curve that was fitted without its row. With fewer than
    `MIN_INTERVAL_LABEL_COUNT` labels, the interval is uncalibrated.

    Raises:
        InputError: If the labels are constant.
        TrainingError: If the ratings are constant.
    """
    means = rated.means
    if not np.ptp(labels):
        raise InputError(
            f"The held-out rows need at least two different labels, but all are {labels[0]:g}"
        )
    if not means.std() > 1e-4:
        raise TrainingError(CONSTANT_RATING_MESSAGE)
    ratings, values = (tuple(array.tolist()) for array in _fit_curve(means, labels, attribute))
    if len(labels) < MIN_INTERVAL_LABEL_COUNT:
        return Scale(ratings, values, NORMAL_INTERVAL_SIGMAS, is_calibrated=False)
    folds = np.arange(len(labels)) % FOLD_COUNT
    expected_ratings = np.empty(len(labels))
    for fold in np.unique(folds):
        in_fold = folds == fold
        fold_ratings, fold_values = _fit_curve(means[~in_fold], labels[~in_fold], attribute)
        expected_ratings[in_fold] = np.interp(labels[in_fold], fold_values, fold_ratings)
    residuals = np.sort(np.abs(expected_ratings - means) / rated.label_sigmas)
    rank = min(math.ceil(INTERVAL_COVERAGE * (len(residuals) + 1)), len(residuals))
    return Scale(ratings, values, max(round(float(residuals[rank - 1]), 4), 1e-4))


def _fit_curve(means: Array, labels: Array, attribute: Attribute) -> tuple[Array, Array]:
    """Match quantiles, or for few labels only the means, and extrapolate to the slider's ends."""
    samples = np.array([means, labels], float)
    if len(labels) < MIN_CURVE_LABEL_COUNT:
        ratings, values = samples.mean(axis=1, keepdims=True)
    else:
        ratings, values = np.quantile(samples, QUANTILES, axis=1).T
    min_value = min(attribute.knots[0], values[0])
    max_value = max(attribute.knots[-1], values[-1])
    slope = means.std() / (labels.std() + 1e-9)
    min_rating = ratings[0] - slope * (values[0] - min_value)
    max_rating = ratings[-1] + slope * (max_value - values[-1])
    ratings = np.round([min_rating, *ratings, max_rating], 4)
    values = np.round([min_value, *values, max_value], 4)
    ascends = (np.diff(ratings, prepend=-np.inf) > 0) & (np.diff(values, prepend=-np.inf) > 0)
    return ratings[ascends], values[ascends]
