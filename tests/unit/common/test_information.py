"""Entropy and information gain at known values."""

import numpy as np
import pytest

from app.common.information import compute_entropy, compute_information_gain


def test_entropy_is_log_2_for_a_fair_coin_and_0_for_a_certain_outcome():
    assert compute_entropy(np.array([[0.5, 1], [0.5, 0]])) == pytest.approx([np.log(2), 0])


def test_information_gain_counts_only_what_the_parameter_determines():
    first_answer = np.array([[1, 0.5], [0, 0.5]])  # two samples, two questions
    probabilities = np.stack([first_answer, 1 - first_answer])
    assert compute_information_gain(probabilities) == pytest.approx([np.log(2), 0])
    weighted_gains = compute_information_gain(probabilities, np.array([3.0, 1.0]))
    assert weighted_gains == pytest.approx([0.5623, 0], abs=1e-4)
