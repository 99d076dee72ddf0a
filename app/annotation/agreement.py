"""Inter-rater agreement."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from app.annotation.comparisons import Comparison


class Agreement(NamedTuple):
    """How far several raters agree. `str` gives a sentence for users.

    Attributes:
        rater_count: The number of raters.
        shared_question_count: The number of questions that several raters have answered.
        observed_agreement: The fraction of two raters' answers to one question that are equal.
        alpha: Krippendorff's alpha for nominal data: 0 is chance, and 1 is full agreement.
    """

    rater_count: int
    shared_question_count: int
    observed_agreement: float
    alpha: float

    def __str__(self) -> str:
        if self.rater_count < 2:
            return "There is one rater."
        if not self.shared_question_count:
            return f"The {self.rater_count} raters have answered no question in common."
        return (
            f"{self.rater_count} raters agree {self.observed_agreement:.0%} of the time, on the "
            f"{self.shared_question_count:,} questions that they share "
            f"(Krippendorff's alpha {self.alpha:.2f})."
        )


def compute_agreement(comparisons: Iterable[Comparison]) -> Agreement:
    """Return the agreement between each rater's last answers to the same questions."""
    scores_by_question: dict[object, dict[str, float]] = defaultdict(dict)
    for comparison in comparisons:
        image_names, score = comparison.get_canonical_order()
        question = comparison.attribute.casefold(), image_names
        scores_by_question[question][comparison.rater.casefold()] = score
    rater_count = len({rater for scores in scores_by_question.values() for rater in scores})
    shared_scores = [
        [*scores.values()] for scores in scores_by_question.values() if len(scores) > 1
    ]
    all_scores = list(itertools.chain.from_iterable(shared_scores))
    if not (score_count := len(all_scores)):
        return Agreement(rater_count, shared_question_count=0, observed_agreement=0, alpha=0)
    coincidences = sum(_count_equal_pairs(scores) / (len(scores) - 1) for scores in shared_scores)
    observed = coincidences / score_count
    expected = _count_equal_pairs(all_scores) / (score_count * (score_count - 1))
    alpha = 1 - (1 - observed) / (1 - expected or 1)
    return Agreement(rater_count, len(shared_scores), observed, alpha)


def _count_equal_pairs(scores: Iterable[float]) -> int:
    """Return the number of ordered pairs of equal scores."""
    return sum(count * (count - 1) for count in Counter(scores).values())
