"""The binomial test that rejects a model whose held-out accuracy is within chance."""

import logging

import pytest

from training.engine.errors import ChanceAccuracyError
from training.pipelines.chance_test import require_above_chance


@pytest.mark.parametrize(
    ("correct_count", "answer_count", "significance_level"),
    [(5, 5, 0.05), (10, 12, 0.05), (59, 100, 0.05), (0, 12, 1), (0, 0, 1)],
)
def test_significant_accuracy_is_logged(caplog, correct_count, answer_count, significance_level):
    with caplog.at_level(logging.INFO, "training"):
        require_above_chance(
            correct_count, answer_count, significance_level=significance_level, table_name="rating"
        )
    assert "held-out accuracy" in caplog.text


@pytest.mark.parametrize(
    ("correct_count", "answer_count", "expected_text"),
    [(4, 4, "4 of 4"), (9, 12, "9 of 12"), (58, 100, "58%"), (0, 50, "0%"), (0, 0, "unknown")],
)
def test_insignificant_accuracy_is_rejected(correct_count, answer_count, expected_text):
    with pytest.raises(ChanceAccuracyError, match=expected_text):
        require_above_chance(
            correct_count, answer_count, significance_level=0.05, table_name="rating"
        )
