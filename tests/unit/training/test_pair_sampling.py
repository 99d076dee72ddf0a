"""The strategies by which comparisons are simulated."""

import numpy as np
import pytest

from training.config.schema import RatingConfig
from training.data.pair_sampling import SimulatedPairList


@pytest.mark.parametrize(
    ("strategy", "expected_count", "difference_range"),
    [
        ("random", 400, (25, 42)),
        ("easy", 400, (55, 100)),
        ("hard", 400, (0, 12)),
        ("hard_pseudo", 700, (25, 55)),
    ],
)
def test_strategy_acquires_its_kind_of_pair(strategy, expected_count, difference_range):
    labels = np.linspace(0, 100, 200)
    config = RatingConfig(
        datasets=("set",), step_count=1, tie_margin=2, pairs_per_image=2, strategy=strategy
    )
    pair_list = SimulatedPairList(labels, config, 0)
    for progress in np.linspace(0, 1, 30):
        pair_list.acquire_pairs(progress, lambda: labels)
    differences = np.subtract(*labels[pair_list.pairs].T)
    assert len(differences) == expected_count
    assert differences.all()
    assert difference_range[0] < np.abs(differences[100:]).mean() < difference_range[1]
    expected_scores = np.where(np.abs(differences) <= 2, 0.5, differences > 0)
    assert np.array_equal(pair_list.scores, expected_scores)
