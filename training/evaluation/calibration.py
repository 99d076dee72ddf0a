"""Fits each step's gain, and its adaptation to a face, so that edits deliver the requested change.

The calibrator does this on validation rows. The evaluator takes no part, so it can score edits.
"""

import copy
from collections.abc import Callable
from typing import cast

import numpy as np
from scipy.optimize import least_squares
from tqdm import tqdm

from app.common.arrays import FloatArray, IndexArray
from app.inference.legacy_generator import (
    DIRECTION_DOWN,
    DIRECTION_UP,
    MAX_GAIN,
    MIN_GAIN,
    compute_step_gains,
    measure_response,
)
from app.models.manifest import Manifest
from app.rendering.fields import StepFields, compute_step_weights
from training.data.slider_dataset import SliderDataset
from training.evaluation.edit_evaluation import crop_for_regressor, fit_linear_calibration
from training.evaluation.editor_adapters import OnnxPackEditor
from training.models.regressor import Regressor

TRIAL_GAINS = np.array([MIN_GAIN, 0.8, MAX_GAIN])
EDITS_PER_IMAGE = 3
MAX_IMAGE_COUNT = 200
REGULARIZATION_WEIGHT = 0.5  # toward gains of 1 and exponents of 0, where the edits are few
MIN_EXPONENT = 0.15  # a smaller exponent is not worth the time of a trial edit


def calibrate_manifest(
    editor: OnnxPackEditor,
    data: SliderDataset,
    calibrator: Regressor,
    compute_reference_values: Callable[[IndexArray], FloatArray],
) -> Manifest:
    """Return the manifest of `editor`'s pack, with fitted gains and responses."""
    recipe = data.recipe
    pack = editor.pack
    validation_rows = data.get_split_rows(data.main_name, "val")
    slope = fit_linear_calibration(
        calibrator, data.main, validation_rows, compute_reference_values(validation_rows)
    ).slope
    sources = recipe.head.sources
    rows_per_source = min(recipe.evaluator.image_count, MAX_IMAGE_COUNT) // len(sources) + 1
    samples = [
        (data.datasets[source.dataset], row)
        for source in sources
        for row in data.get_split_rows(source.dataset, "val")[:rows_per_source]
    ]

    rng = np.random.default_rng(recipe.seed)
    knots = pack.attribute.knots
    step_lengths = np.tile(np.diff(knots), 2)
    step_changes = []
    delivered_changes = []
    responses = []
    for dataset, row in tqdm(samples, "Calibrating", leave=False, delay=1):
        adapter = editor.open_row(dataset, row)
        targets = rng.uniform(*pack.manifest.trained_range, EDITS_PER_IMAGE)
        images = [adapter.image]
        for gain in TRIAL_GAINS:
            images += adapter.render_targets(targets.tolist(), gain)
        crops = [crop_for_regressor(image, adapter.region, calibrator) for image in images]
        values = calibrator.predict_crops(crops).values
        changes = (values[1:] - values[0]).reshape(len(TRIAL_GAINS), -1)
        delivered_changes += [*(changes * np.sign(targets - adapter.start)).T / slope]
        step_weights = compute_step_weights(knots, [adapter.start] * EDITS_PER_IMAGE, targets)
        step_changes += [*step_weights * step_lengths]
        fields = cast(StepFields, adapter.analyzer.get_fields(pack.attribute.name))
        face_responses = [
            measure_response(pack, adapter.image, adapter.region, fields, adapter.start, direction)
            for direction in (DIRECTION_UP, DIRECTION_DOWN)
        ]
        responses += [face_responses] * EDITS_PER_IMAGE
    return fit_gains(pack.manifest, *map(np.array, (step_changes, delivered_changes, responses)))


def fit_gains(
    manifest: Manifest,
    step_changes: FloatArray,
    delivered_changes: FloatArray,
    responses: FloatArray,
) -> Manifest:
    """Return `manifest` with the gains and exponents that best deliver the requested changes.

    Args:
        manifest: The uncalibrated manifest.
        step_changes: Shape (edits, steps): how much of each edit lies in each step, in units.
        delivered_changes: Shape (edits, len(TRIAL_GAINS)): each edit's effect at each gain.
        responses: Shape (edits, 2): the response of each edit's face, upward and downward.
    """
    requested = step_changes.sum(axis=1)
    step_count = step_changes.shape[1]
    finite_responses = (column[np.isfinite(column)] for column in responses.T)
    medians = [round(float(np.median(x)), 3) if len(x) else 1.0 for x in finite_responses]
    neutral, *bounds = np.repeat([(1, 0), (MIN_GAIN, 0), (MAX_GAIN, 1)], [step_count, 2], axis=1)

    def create_manifest(parameters: FloatArray) -> Manifest:
        return copy.replace(
            manifest,
            gains=tuple(parameters[:step_count].tolist()),
            responses=tuple(zip(medians, parameters[step_count:].tolist(), strict=True)),
        )

    def compute_residuals(parameters: FloatArray) -> FloatArray:
        candidate = create_manifest(parameters)
        predicted = []
        for steps, response, effects in zip(
            step_changes, responses, delivered_changes, strict=True
        ):
            mean_gain = steps @ compute_step_gains(candidate, response) / (steps.sum() + 1e-9)
            predicted.append(np.interp(mean_gain, TRIAL_GAINS, effects))
        errors = (predicted - requested) / requested.mean()
        return np.concatenate([errors, REGULARIZATION_WEIGHT * (parameters - neutral)])

    fit = least_squares(
        compute_residuals, neutral + 0.1, bounds=bounds, loss="soft_l1", f_scale=0.5
    )
    exponents = fit.x[step_count:]
    exponents[exponents < MIN_EXPONENT] = 0
    return create_manifest(fit.x.round(3))
