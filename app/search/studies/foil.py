"""The pair of a blind choice, matched so that it resembles the queries before it."""

import numpy as np

from app.common.arrays import FloatArray
from app.search.core.state import SearchState
from app.search.core.stimulus import Pair, Stimulus

CANDIDATE_COUNT = 128
SEPARATION_WEIGHT = 4.0
FAMILIARITY_WEIGHT = 4.0
_EPSILON = 1e-9


def select_matched_pair(state: SearchState, rng: np.random.Generator) -> Pair:
    """Return the result of a search on the left, and its matched foil on the right.

    A draw from the prior would be farther from the result than the two sides of a late query are
    from each other, and less typical than a posterior mean. The foil is instead the candidate that
    best matches the separation of the next query, the result's prior density and, among real
    images, whether the result has been displayed.
    """
    space = state.config.space
    next_query = state.next_pair

    def find_displayable_stimulus(point: FloatArray) -> Stimulus:
        # A generated image would be conspicuous after queries about real images.
        real_stimulus = space.find_nearest_real(point) if next_query.left.picture else None
        return real_stimulus or space.find_stimulus(point)

    result = state.guess if state.best_image else find_displayable_stimulus(state.posterior.mean)
    center = np.array(result.point)
    separation = np.linalg.norm(np.subtract(next_query.left.point, next_query.right.point))
    random_points = space.draw_stimuli(CANDIDATE_COUNT, rng).features.mean
    directions = random_points - center
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + _EPSILON
    points = space.prior.project_to_valid_region(center + separation * directions)
    displayed = [stimulus for answer in state.answers for stimulus in answer.pair]
    displayed_pictures = {stimulus.picture for stimulus in displayed if stimulus.picture}
    candidates = [*map(find_displayable_stimulus, points)]
    if result.picture:  # Among few images, every offset can map back to the result.
        candidates += [*displayed, *next_query]
    candidates = [candidate for candidate in candidates if candidate != result] or [result]

    points = np.array([candidate.point for candidate in candidates])
    distances = np.linalg.norm(points - center, axis=1)
    log_densities = space.prior.compute_log_density(np.vstack([center, points]))
    was_displayed = np.array([candidate.picture in displayed_pictures for candidate in candidates])
    costs = (
        SEPARATION_WEIGHT * np.abs(np.log((distances + _EPSILON) / (separation + _EPSILON)))
        + np.abs(log_densities[1:] - log_densities[0])
        + FAMILIARITY_WEIGHT * (was_displayed != (result.picture in displayed_pictures))
    )
    return Pair(result, candidates[int(costs.argmin())])
