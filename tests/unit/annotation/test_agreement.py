"""Inter-rater agreement at a published value."""

import pytest

from app.annotation.agreement import compute_agreement
from app.annotation.comparisons import Comparison


def test_alpha_matches_krippendorffs_binary_example_regardless_of_sides():
    first_scores = [0, 1, 0, 0, 0, 0, 0, 0, 1, 0]
    second_scores = [1, 1, 1, 0, 0, 1, 0, 0, 0, 0]
    comparisons = []
    for index, (first, second) in enumerate(zip(first_scores, second_scores, strict=True)):
        comparisons.append(Comparison(("a", f"b{index}"), first, rater="first"))
        comparisons.append(Comparison((f"b{index}", "a"), 1 - second, rater="second"))
    agreement = compute_agreement(comparisons)
    assert agreement.rater_count == 2
    assert agreement.shared_question_count == 10
    assert agreement.observed_agreement == pytest.approx(0.6)
    assert agreement.alpha == pytest.approx(0.095, abs=0.001)
