"""Divides a run's time among its stages, and fits a stage's steps into its time."""

import math
import time
from collections.abc import Sequence

EXPORT_FRACTION = 0.15  # of a time budget: for the export, the calibration and the report


class TimeBudget:
    """The time that a run may spend on training.

    Args:
        deadline: The `time.monotonic` value by which the run must end, export included.
    """

    def __init__(self, deadline: float = math.inf) -> None:
        now = time.monotonic()
        self._training_deadline = now + (1 - EXPORT_FRACTION) * (deadline - now)

    def compute_stage_deadline(self, remaining_costs: Sequence[float]) -> float:
        """Return the deadline of the stage that starts now.

        Time is divided by the square roots of the costs, because a short stage that is cut in
        proportion learns nothing. Time that a stage leaves unused goes to the later ones.

        Args:
            remaining_costs: The relative durations of this stage and of all later ones.
        """
        weights = [math.sqrt(cost) for cost in remaining_costs]
        now = time.monotonic()
        return now + weights[0] / sum(weights) * (self._training_deadline - now)


def count_steps_until(deadline: float, seconds_per_step: float, max_step_count: int) -> int:
    """Return how many steps fit before `deadline`, from 0 to `max_step_count`."""
    step_count = (deadline - time.monotonic()) / seconds_per_step
    return int(max(0, min(step_count, max_step_count)))
