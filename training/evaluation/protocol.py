"""The edits with which a slider is scored."""

from typing import NamedTuple

import numpy as np

from app.common.arrays import FloatArray, IndexArray
from training.config.schema import GROUP_COUNT, EvaluatorConfig


class EvaluationProtocol(NamedTuple):
    """Groups and target values, all in the slider's units."""

    edges: FloatArray  # between groups; a value on an edge belongs to the group below it
    targets: FloatArray  # one in each group
    sweep_values: FloatArray
    typical_change: float
    min_label: float  # images with a lower label are left out of the delivery metrics

    def find_groups(self, values: FloatArray) -> IndexArray:
        """Return the index of each value's group."""
        return np.digitize(values, self.edges, right=True)


def create_protocol(config: EvaluatorConfig, training_values: FloatArray) -> EvaluationProtocol:
    """Return the recipe's protocol. What it leaves unset is spread over `training_values`."""
    low, high = np.percentile(training_values, (2, 98))
    bounds = np.linspace(low, high, GROUP_COUNT + 1)
    targets = np.array(config.group_targets or (bounds[1:] + bounds[:-1]) / 2)
    return EvaluationProtocol(
        edges=np.array(config.group_edges or bounds[1:-1]),
        targets=targets,
        sweep_values=np.array(config.sweep_values or targets),
        typical_change=config.typical_change or float(np.ptp(bounds) / 4),
        min_label=-np.inf if config.min_label is None else config.min_label,
    )
