"""The Bayesian triplet likelihood (Helbling, "Oracle Guided Image Synthesis", Eqs. 4 to 8).

τ = |a − p|² − |a − n|² is negative when the anchor a is nearer to the positive p than to the
negative n. The paper's Eqs. 7 and 8 are misprinted; the moments here are the corrected ones.
Training shares this module, so it accepts NumPy arrays and PyTorch tensors alike.
"""

from typing import Any, NamedTuple


class Normal(NamedTuple):
    """Independent normally distributed features, with the feature index on the last axis."""

    mean: Any
    sigma: Any


def compute_tau_moments(anchor: Normal, positive: Normal, negative: Normal) -> tuple[Any, Any]:
    """Return each feature's term of the mean and of the variance of τ.

    The three arguments broadcast against each other. Sum the results over the last axis to get
    the moments of τ.
    """
    u = anchor.mean - positive.mean
    v = anchor.mean - negative.mean
    c = anchor.sigma**2  # the covariance of a − p and a − n
    s = c + positive.sigma**2  # the variance of a − p
    t = c + negative.sigma**2  # the variance of a − n
    mean = u**2 - v**2 + s - t
    variance = 2 * s**2 + 4 * u**2 * s + 2 * t**2 + 4 * v**2 * t - 4 * c**2 - 8 * u * v * c
    return mean, variance
