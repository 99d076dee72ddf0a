"""The metrics of a slider's ratings and edit trials."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import qr
from scipy.special import xlogy

from app.common.arrays import BoolMask, FloatArray, IndexArray
from training.evaluation.edit_evaluation import EditTrials, LinearCalibration
from training.evaluation.identity import SAME_PERSON_DISTANCE
from training.evaluation.protocol import EvaluationProtocol

ERROR_BIN_COUNT = 4


class GroupMetrics(NamedTuple):
    """PC-GAN's test, in which every image is edited to each of five groups."""

    accuracy: float
    inception_score: float
    frechet_distance: float


class EditMetrics(NamedTuple):
    """How well edits deliver a change and preserve the rest. Fractions are from 0 to 1."""

    delivered_fraction: float  # of the requested change, as the regressor predicts it
    corrected_fraction: float  # the same, divided by the regressor's slope
    mean_error: float  # from the target, after the same correction
    monotonic_fraction: float  # of images whose sweep never reverses by a quarter of a step
    direction_accuracy: float  # of the typical edits
    same_person_fraction: float
    same_gender_fraction: float  # of the faces whose gender was predicted as labelled
    lightness_shift: float  # the cheeks' mean shift of L*, in the direction with the larger one
    hue_shift: float  # the same, in degrees


def compute_correlation(first: FloatArray, second: FloatArray, *, use_ranks: bool = True) -> float:
    """Return Spearman's or Pearson's coefficient, or NaN for constant or under 3 values."""
    if len(first) < 3:
        return np.nan
    with warnings.catch_warnings(action="ignore"):
        return float((stats.spearmanr if use_ranks else stats.pearsonr)(first, second).statistic)


def compute_group_metrics(trials: EditTrials, mask: BoolMask) -> GroupMetrics:
    """Run PC-GAN's test on the images that `mask` selects."""
    probabilities = trials.group_edits.group_probabilities[mask]
    return GroupMetrics(
        accuracy=(probabilities.argmax(axis=2) == np.arange(probabilities.shape[1])).mean(),
        inception_score=compute_inception_score(np.concatenate(probabilities)),
        frechet_distance=compute_frechet_distance(
            trials.unedited.features[mask], np.concatenate(trials.group_edits.features[mask])
        ),
    )


def compute_inception_score(probabilities: FloatArray) -> float:
    """Return the score of Salimans et al. 2016, for probabilities of shape (n, groups)."""
    divergences = xlogy(probabilities, probabilities / probabilities.mean(axis=0).clip(min=1e-30))
    return float(np.exp(divergences.sum(axis=1).mean()))


def compute_frechet_distance(first: FloatArray, second: FloatArray) -> float:
    """Return the distance between normals fitted to two sets of features (Heusel et al. 2017)."""
    a, b = ((x - x.mean(axis=0)).astype(float) / max(len(x) - 1, 1) ** 0.5 for x in (first, second))
    # The trace of the square root of the covariances' product. This form needs no full rank.
    cross_term = np.linalg.norm(qr(a, mode="economic")[1] @ qr(b, mode="economic")[1].T, "nuc")
    mean_term = np.square(first.mean(axis=0) - second.mean(axis=0)).sum()
    return float(mean_term + np.square(a).sum() + np.square(b).sum() - 2 * cross_term)


def compute_edit_metrics(
    trials: EditTrials,
    mask: BoolMask,
    protocol: EvaluationProtocol,
    calibration: LinearCalibration,
    gender_labels: IndexArray,
) -> EditMetrics:
    """Score the images that `mask` selects. `gender_labels` indexes the regressor's genders."""
    sweep_values = protocol.sweep_values
    unedited = trials.unedited.values[mask, None]
    swept = trials.sweep_edits.values[mask]
    requested = sweep_values - trials.starts[mask, None]
    delivered = ((swept - unedited) * np.sign(requested)).sum() / np.abs(requested).sum()
    is_reversal = np.diff(swept, axis=1) < -0.25 * calibration.slope * np.diff(sweep_values)
    is_in_range = trials.is_in_range[mask]
    is_right_direction = np.sign(trials.typical_edits.values[mask] - unedited) == (-1, 1)
    is_same_gender = (
        trials.typical_edits.gender_indices[mask] == trials.unedited.gender_indices[mask, None]
    )
    is_gender_correct = (trials.unedited.gender_indices == gender_labels)[mask, None]
    distances = trials.identity_distances[mask]
    lightness_shift, hue_shift = (
        np.fmax.reduce([abs(_average_finite(shifts)) for shifts in by_direction])
        for by_direction in trials.color_shifts[mask].T
    )
    return EditMetrics(
        delivered_fraction=delivered,
        corrected_fraction=delivered / calibration.slope,
        mean_error=float(np.abs(calibration.correct_predictions(swept) - sweep_values).mean()),
        monotonic_fraction=1 - is_reversal.any(axis=1).mean(),
        direction_accuracy=_average_finite(is_right_direction[is_in_range]),
        same_person_fraction=_average_finite(
            distances[np.isfinite(distances)] < SAME_PERSON_DISTANCE
        ),
        same_gender_fraction=_average_finite(is_same_gender[is_in_range & is_gender_correct]),
        lightness_shift=float(lightness_shift),
        hue_shift=float(hue_shift),
    )


def compute_median_errors(
    changes: FloatArray, errors: FloatArray
) -> tuple[tuple[float, float], ...]:
    """Return (median size of edit, median absolute error) for a few bins of size, ascending."""
    sizes = np.abs(changes).ravel()
    errors = np.abs(errors).ravel()
    medians = {
        round(float(np.median(sizes[indices])), 2): round(float(np.median(errors[indices])), 2)
        for indices in np.array_split(sizes.argsort(), ERROR_BIN_COUNT)
        if len(indices)
    }
    return tuple(medians.items())


def _average_finite(values: FloatArray | BoolMask) -> float:
    finite_values = values[np.isfinite(values)]
    return float(finite_values.mean()) if finite_values.size else np.nan
