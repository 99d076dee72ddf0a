"""Ratings, and the caching of model outputs."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.common.errors import ModelError
from app.editing.detection import open_and_detect_faces
from app.faces.face import Face, FullImageRegion
from app.inference.once_cache import OnceCache
from app.inference.rating import compute_predictive_moments
from app.inference.region_analyzer import RegionAnalyzer


def test_equation_5_splits_variance():
    mean, aleatoric, epistemic = compute_predictive_moments(np.array([1, 3]), np.array([1, 7]))
    assert mean == 2
    assert aleatoric == 25
    assert epistemic == 1


def test_rating_is_deterministic(model_set, portrait_path):
    first, second = (
        open_and_detect_faces(model_set, portrait_path).get_analyzer(0).get_rating("age")
        for _ in range(2)
    )
    assert first == second
    assert first.low < first.value < first.high
    assert 0 < first.aleatoric_fraction < 1


def test_shared_generator_runs_once_for_all_sliders_and_threads(model_set):
    names = list(model_set.packs)
    all_threads_started = threading.Barrier(len(names), timeout=30)
    calls = []

    class SharedGenerator:
        def generate_fields(self, inputs, get_rating):
            calls.append(inputs)
            threading.Event().wait(0.05)  # releases the GIL, so that the other threads arrive
            return {name: {"head": name} for name in names}

    shared_set = copy.copy(model_set)
    shared_set.generators = dict.fromkeys(names, SharedGenerator())
    analyzer = RegionAnalyzer(shared_set, np.zeros((8, 8, 3), np.uint8), Face(np.zeros((468, 3))))

    def get_head_fields(name):
        all_threads_started.wait()
        return analyzer.get_fields(name)["head"]

    with ThreadPoolExecutor(len(names)) as executor:
        assert list(executor.map(get_head_fields, names)) == names
    assert len(calls) == 1


def test_failure_is_not_cached():
    def raise_error():
        raise ModelError("damaged")

    cache = OnceCache()
    with pytest.raises(ModelError):
        cache.get_or_compute("key", raise_error)
    assert cache.get_or_compute("key", lambda: 1) == 1


def test_unsupported_reason_gives_eye_distance_and_minimum(model_set, collins_image):
    image = np.asarray(collins_image)
    [face] = model_set.detector.detect_faces(image)
    assert RegionAnalyzer(model_set, image, face).unsupported_reason is None
    small_face = Face(face.mesh * 14.5 / face.eye_distance)
    reason = RegionAnalyzer(model_set, image, small_face).unsupported_reason
    assert "eye distance is 14 px, and the minimum is 20 px" in reason


def test_full_image_beyond_warp_limit_is_unsupported(model_set):
    image = np.zeros((1, 32_767, 3), np.uint8)
    analyzer = RegionAnalyzer(model_set, image, FullImageRegion.from_image(image))
    assert "32,767 px" in analyzer.unsupported_reason
