"""Evaluation metrics, the fit of gains, and the pack directory."""

from pathlib import Path

import numpy as np
import pytest

from app.inference.legacy_generator import compute_step_gains
from app.models.manifest import FILE_NAME, read_manifest
from training.evaluation.calibration import TRIAL_GAINS, fit_gains
from training.evaluation.metrics import (
    compute_frechet_distance,
    compute_inception_score,
    compute_median_errors,
)
from training.export.pack_directory import stage_pack_directory


@pytest.fixture
def manifest():
    return read_manifest(Path(__file__).parents[2] / "fixtures" / "pack-format-2")


def test_frechet_distance_matches_closed_form():
    features = np.random.default_rng(0).normal(size=(20_000, 3))
    assert compute_frechet_distance(features, features) == pytest.approx(0, abs=1e-9)
    distance = compute_frechet_distance(features, 3 * features + 2)
    assert distance == pytest.approx(3 * (2**2 + 2**2), rel=0.03)


def test_inception_score_ranges_from_one_to_group_count():
    assert compute_inception_score(np.eye(5)) == pytest.approx(5)
    assert compute_inception_score(np.full((4, 5), 0.2)) == pytest.approx(1)


def test_median_errors_are_binned_by_size_of_edit():
    changes = np.array([-1, 1, 5, -5, 10, 10, -20, 20])
    assert compute_median_errors(changes, -changes / 2) == ((1, 0.5), (5, 2.5), (10, 5), (20, 10))


def test_fit_gains_compensates_weak_step_strong_step_and_face_response(manifest):
    step_changes = np.tile(np.eye(2) * 10, (200, 1))
    responses = np.random.default_rng(0).uniform(0.8, 1.25, (400, 2))
    strengths = np.where(step_changes[:, 0], 0.9 * responses[:, 0], 1.6)
    fitted = fit_gains(manifest, step_changes, 10 * strengths[:, None] * TRIAL_GAINS, responses)
    assert fitted.responses[1][1] == 0  # downward, the responses carry no information
    for response in (0.85, 1.2):
        gains = compute_step_gains(fitted, np.full(2, response))
        assert gains == pytest.approx((1 / 0.9 / response, 0.625), abs=0.02)


def test_new_pack_drops_old_networks_and_preserves_other_files(tmp_path, manifest):
    directory = tmp_path / "pack"
    directory.mkdir()
    (directory / "skin.onnx").write_text("old")
    (directory / "notes.txt").write_text("notes")
    with stage_pack_directory(directory, FILE_NAME, manifest) as staging_directory:
        (staging_directory / "head.onnx").write_text("new")
    assert {path.name for path in directory.iterdir()} == {"head.onnx", FILE_NAME, "notes.txt"}


def test_failed_export_leaves_previous_pack(tmp_path, manifest):
    directory = tmp_path / "pack"
    directory.mkdir()
    (directory / "head.onnx").write_text("old")
    with pytest.raises(KeyboardInterrupt), stage_pack_directory(directory, FILE_NAME, manifest):
        raise KeyboardInterrupt
    assert [path.name for path in directory.iterdir()] == ["head.onnx"]
