"""The answer likelihoods, against Monte Carlo and the paper's equations."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

from app.search.core.response_model import PairFeatures, ResponseModel
from app.search.core.stimulus import stack_pair_features
from app.search.core.triplet_moments import Normal, compute_tau_moments
from tests.support.search import PointSpace


@pytest.fixture
def points():
    return np.random.default_rng(1).normal(size=(7, 3))


@pytest.fixture
def pairs():
    rng = np.random.default_rng(0)
    sides = (Normal(rng.normal(size=(5, 3)), rng.uniform(0.2, 1, (5, 3))) for _ in range(2))
    return PairFeatures(*sides)


@pytest.mark.parametrize("seed", range(3))
def test_tau_moments_match_monte_carlo(seed):
    rng = np.random.default_rng(seed)
    triplet = [Normal(rng.normal(size=4), rng.uniform(0.1, 1.2, 4)) for _ in range(3)]
    anchor, positive, negative = (rng.normal(*features, (400_000, 4)) for features in triplet)
    tau = np.square(anchor - positive).sum(axis=1) - np.square(anchor - negative).sum(axis=1)
    mean, variance = (terms.sum() for terms in compute_tau_moments(*triplet))
    assert mean == pytest.approx(tau.mean(), abs=4 * tau.std() / len(tau) ** 0.5)
    assert variance == pytest.approx(tau.var(), rel=0.015)


def test_logistic_model_is_equation_2(points, pairs):
    to_left, to_right = (np.square(points[:, None] - side.mean).sum(axis=2) for side in pairs)
    model = ResponseModel(name="logistic", sharpness=0.7, lapse=0, tie_width=0)
    expected = expit(0.7 * (to_right - to_left))
    assert model.compute_probabilities(points, pairs)[0] == pytest.approx(expected)


def test_bayesian_model_is_equation_6(points, pairs):
    moments = compute_tau_moments(Normal(points[:, None], 0), *pairs)
    mean, variance = (terms.sum(axis=2) for terms in moments)
    model = ResponseModel(name="bayesian", lapse=0, tie_width=0)
    expected = ndtr(-mean / variance**0.5)
    assert model.compute_probabilities(points, pairs)[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bayesian", "logistic"])
def test_log_likelihood_matches_the_probabilities_of_the_given_choices(points, pairs, name):
    model = ResponseModel(name=name)
    choice_indices = [0, 1, 2, 1, 0]
    probabilities = model.compute_probabilities(points, pairs)[choice_indices, :, range(5)]
    choices = [model.choices[index] for index in choice_indices]
    expected = np.log(probabilities).sum(axis=0)
    assert model.create_log_likelihood(pairs, choices)(points) == pytest.approx(expected)


def test_cant_tell_peaks_at_the_midpoint_and_probabilities_sum_to_one():
    space = PointSpace(1)
    pair = stack_pair_features([(space.at([-1]), space.at([1]))])
    points = np.linspace(-2, 2, 9)[:, None]
    left, right, cant_tell = ResponseModel().compute_probabilities(points, pair)[..., 0]
    assert left + right + cant_tell == pytest.approx(1)
    assert cant_tell.argmax() == 4
    assert left[2] > 0.9
    assert 0 < right[2] < 0.1
