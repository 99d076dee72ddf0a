"""The expected information gain of a question, shared by searches and annotation."""

import numpy as np

from app.common.arrays import FloatArray

_MIN_PROBABILITY = np.finfo(float).tiny  # keeps 0 * log(0) at 0


def compute_entropy(probabilities: FloatArray) -> FloatArray:
    """Return the entropy, in nats, of the categorical distributions along the first axis."""
    # Reusing one small buffer avoids the page faults of large temporary arrays.
    entropy = np.zeros(probabilities.shape[1:])
    terms = np.empty_like(entropy)
    for outcome in probabilities:
        np.log(np.maximum(outcome, _MIN_PROBABILITY, out=terms), out=terms)
        entropy -= np.multiply(outcome, terms, out=terms)
    return entropy


def compute_information_gain(
    probabilities: FloatArray, sample_weights: FloatArray | None = None
) -> FloatArray:
    """Return the mutual information between each question's answer and an unknown parameter.

    This is the BALD criterion (Houlsby et al. 2011): the entropy of the mean prediction minus the
    mean entropy of the predictions.

    Args:
        probabilities: The probability of each answer given each sample of the parameter, shape
            (answers, samples, questions).
        sample_weights: The weight of each sample, shape (samples,). The default is equal weights.

    Returns:
        The information gain in nats, shape (questions,).
    """
    mean_prediction = np.average(probabilities, axis=1, weights=sample_weights)
    mean_entropy = np.average(compute_entropy(probabilities), axis=0, weights=sample_weights)
    return compute_entropy(mean_prediction) - mean_entropy
