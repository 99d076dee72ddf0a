"""The attributes of the shipped face models, and the segments of their scales."""

from itertools import pairwise

import torch
from torch import Tensor

KNOTS = {
    "age": (1, 16, 26, 38, 50, 62, 74, 100),
    "attractiveness": (1, 3, 5),
    "smile": (0, 50, 100),
    "fullness": (0, 48, 100),
}
ATTRIBUTES = tuple(KNOTS)
AGE, ATTRACTIVENESS, SMILE, FULLNESS = range(len(ATTRIBUTES))
# Auxiliary targets, by which training pairs are matched. No exported model outputs them.
COVARIATES = ("male", "black", "asian", "indian", "glasses", "beard", "bald", "hat")
# (attribute index, lower knot, upper knot)
SEGMENTS = [
    (index, low, high)
    for index, knots in enumerate(KNOTS.values())
    for low, high in pairwise(knots)
]


def compute_segment_fractions(values: Tensor) -> Tensor:
    """Map values of shape (n, attributes) to the fraction of each segment that lies below them."""
    fractions = [(values[:, index] - low) / (high - low) for index, low, high in SEGMENTS]
    return torch.stack(fractions, 1).clamp(0, 1)


def compute_segment_weights(source_values: Tensor, target_values: Tensor) -> Tensor:
    """Return the covered fraction of each segment upward, then downward: (n, 2 × segments)."""
    change = compute_segment_fractions(target_values) - compute_segment_fractions(source_values)
    return torch.cat([change, -change], 1).clamp(min=0)


def compute_knot_weights(values: Tensor, attribute_mask: Tensor) -> Tensor:
    """Return interpolation weights over all knots, for the attribute selected in each row.

    Args:
        values: Shape (n, attributes), in slider units.
        attribute_mask: One-hot rows of the same shape.
    """
    segment_counts = [len(knots) - 1 for knots in KNOTS.values()]
    columns = []
    for index, fractions in enumerate(compute_segment_fractions(values).split(segment_counts, 1)):
        ones = torch.ones_like(fractions[:, :1])
        weights = -torch.cat([ones, fractions, 0 * ones], 1).diff(dim=1)
        columns.append(weights * attribute_mask[:, index, None])
    return torch.cat(columns, 1)
