"""Measures whether generated faces follow r when z is resampled, and how well a search converges.

The evaluation model is a ridge regression on the frozen features of a ResNet-50, fitted to the
ratings of One Million Impressions. It is part of no training loss.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import timm
import torch
from torch.nn import functional

from app.common.arrays import Array
from app.models.search_pack import SearchPack
from app.search.core.simulation import Simulation
from app.search.core.stimulus import Stimulus
from app.search.spaces.factory import load_search_pack
from app.search.spaces.latent import LatentSpace
from training.data.datasets import FaceDataset
from training.engine.device import create_autocast
from training.engine.image_ops import convert_to_network_input
from training.evaluation.tables import format_table

BACKBONE_NAME = "resnet50.a1_in1k"
RIDGE_PENALTY = 1000.0
BATCH_SIZE = 64
# Images are downsampled to this size, at which real and generated faces are about equally sharp.
EVALUATION_SIZE = 128
POINT_COUNT = 100
Z_SAMPLE_COUNT = 4
TRIAL_COUNT = 30


class RidgeEvaluator:
    """Predicts ratings of shape (n, k) from uint8 images of shape (n, size, size, 3)."""

    def __init__(self, images: Array, ratings: Array) -> None:
        self._network = timm.create_model(BACKBONE_NAME, pretrained=True, features_only=True).eval()
        features = self._extract_features(images)
        self._feature_mean = features.mean(axis=0)
        self._feature_scale = features.std(axis=0) + 0.1 * features.std()
        self._rating_mean = ratings.mean(axis=0)
        design = self._standardize_features(features)
        kernel = design @ design.T + RIDGE_PENALTY * np.eye(len(design))
        self._weights = design.T @ np.linalg.solve(kernel, ratings - self._rating_mean)

    def predict_ratings(self, images: Array) -> Array:
        """Return the ratings of `images`, in the units of the training ratings."""
        design = self._standardize_features(self._extract_features(images))
        return design @ self._weights + self._rating_mean

    def _standardize_features(self, features: Array) -> Array:
        return (features - self._feature_mean) / self._feature_scale

    @torch.no_grad()
    def _extract_features(self, images: Array) -> Array:
        """Return the third stage pooled by quadrant, and the fourth stage pooled globally."""
        features = []
        for batch in np.array_split(images, math.ceil(len(images) / BATCH_SIZE)):
            inputs = convert_to_network_input(torch.from_numpy(batch)).contiguous()
            inputs = functional.interpolate(inputs, EVALUATION_SIZE, mode="area")
            with create_autocast(torch.device("cpu")):
                *_, third_stage, fourth_stage = self._network((inputs - 0.45) / 0.225)
            quadrant_means = functional.adaptive_avg_pool2d(third_stage.float(), 2).flatten(1)
            global_means = fourth_stage.float().mean((2, 3))
            features.append(torch.cat([quadrant_means, global_means], 1).numpy())
        return np.concatenate(features)


def compute_column_correlations(first: Array, second: Array) -> list[float]:
    """Return the Pearson correlation of each column of `first` with that column of `second`."""
    return [np.corrcoef(x, y)[0, 1] for x, y in zip(first.T, second.T, strict=True)]


def measure_disentanglement(
    pack: SearchPack, evaluator: RidgeEvaluator, images: Array, ratings: Array
) -> tuple[list[float], Array]:
    """Return each rating's correlation with r, and the fraction of its variance that z causes.

    An affine map from r to ratings is fitted to the real `images` and their `ratings`.
    """

    def add_intercept(r: Array) -> Array:
        return np.column_stack([r, np.ones(len(r))])

    real_r = np.array([pack.encode_image(image)[0] for image in images])
    coefficients = np.linalg.lstsq(add_intercept(real_r), ratings)[0]
    rng = np.random.default_rng(0)
    points = LatentSpace(pack).draw_stimuli(POINT_COUNT, rng).features.mean
    points = points.repeat(Z_SAMPLE_COUNT, axis=0)
    generated = [pack.decode_image(r, rng.standard_normal(pack.manifest.z_size)) for r in points]
    predictions = evaluator.predict_ratings(np.stack(generated))
    z_variance = predictions.reshape(POINT_COUNT, Z_SAMPLE_COUNT, -1).var(axis=1, ddof=1)
    return (
        compute_column_correlations(predictions, add_intercept(points) @ coefficients),
        z_variance.mean(axis=0) / predictions.var(axis=0),
    )


def simulate_searches(pack: SearchPack, evaluator: RidgeEvaluator) -> Array:
    """Return the mean error before any answer and after each, with `evaluator` as the oracle."""
    space = LatentSpace(pack)
    rating_ranges = list(pack.manifest.metadata_ranges.values())

    def compute_features(stimulus: Stimulus) -> Array:
        return evaluator.predict_ratings(space.show(stimulus)[None])[0] / rating_ranges

    simulation = Simulation(space, compute_features=compute_features)
    return np.mean([simulation.run_trial(index).errors for index in range(TRIAL_COUNT)], axis=0)


def main() -> None:
    """Print the table of correlations, and the simulated searches' error."""
    parser = argparse.ArgumentParser("python -m benchmarks.face_pack", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent of omi/")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="the parent of the cache")
    parser.add_argument("--pack", default="faces", help="a search pack's name or directory")
    arguments = parser.parse_args()
    pack = load_search_pack(arguments.pack, Path(), "--pack")
    rating_names = list(pack.manifest.metadata_ranges)
    dataset = FaceDataset(arguments.data / "omi", arguments.runs / "cache")
    images = dataset.load_cutouts(pack.subject.size)
    ratings = np.column_stack([dataset.read_labels(name) for name in rating_names])
    train_rows = dataset.get_split_rows("train")
    test_rows = dataset.get_split_rows("test")
    evaluator = RidgeEvaluator(images[train_rows], ratings[train_rows])

    columns = (
        rating_names,
        compute_column_correlations(
            evaluator.predict_ratings(images[test_rows]), ratings[test_rows]
        ),
        *measure_disentanglement(pack, evaluator, images[train_rows], ratings[train_rows]),
    )
    rows = [
        [name, f"{label_correlation:.2f}", f"{r_correlation:.2f}", f"{z_fraction:.0%}"]
        for name, label_correlation, r_correlation, z_fraction in zip(*columns, strict=True)
    ]
    header = "Rating", "Evaluator and labels", "Evaluator and r", "Variance due to z"
    print(format_table(header, rows))
    errors = simulate_searches(pack, evaluator)
    print(
        f"\nWith the evaluator as the oracle, the error is {errors[0]:.3f}, then {errors[-1]:.3f}"
    )
