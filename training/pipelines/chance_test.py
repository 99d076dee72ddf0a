"""Rejects a model that predicts a user's held-out answers no better than guessing could."""

import logging

from scipy.special import bdtrc

from training.engine.errors import ChanceAccuracyError

logger = logging.getLogger(__name__)


def require_above_chance(
    correct_count: int, answer_count: int, *, significance_level: float, table_name: str
) -> None:
    """Apply a one-sided exact binomial test against an accuracy of 50%.

    Args:
        correct_count: How many held-out answers the model predicts.
        answer_count: How many held-out answers have a winner.
        significance_level: The highest acceptable probability that guessing does as well.
        table_name: The recipe's table that has the `steps` and `significance_level` keys.

    Raises:
        ChanceAccuracyError: If that probability is higher, as it is for any result of fewer than
            five answers at the default level.
    """
    p_value = 1.0
    result = "unknown, because no held-out answer has a winner"
    if answer_count:
        p_value = float(bdtrc(correct_count - 1, answer_count, 0.5))
        result = (
            f"{correct_count / answer_count:.0%} ({correct_count:,} of {answer_count:,} answers; "
            f"guessing does as well with probability {p_value:.2g})"
        )
    if p_value > significance_level:
        raise ChanceAccuracyError(
            f"The held-out accuracy is within chance: it is {result}, and "
            f"{table_name}.significance_level is {significance_level:g}. No pack was written. "
            "Collect more answers, check that they are consistent, or train for longer."
        )
    logger.info("The held-out accuracy is %s.", result)
