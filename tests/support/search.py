"""A search space without models, and simulated answers."""

import numpy as np

from app.search.core.priors import GaussianPrior, UniformPrior
from app.search.core.space import Space
from app.search.core.stimulus import stack_pair_features


class PointSpace(Space):
    """A space without models. Each stimulus is one black pixel."""

    digest = "points"

    def __init__(self, dimension_count, is_bounded=False, sigma=0.3):
        ones = np.ones(dimension_count)
        self.dimensions = tuple("abcdefgh"[:dimension_count])
        self.units = ones
        self.sigma = sigma * ones
        self.sharpness = 2.0
        if is_bounded:
            self.prior = UniformPrior(-2 * ones, 2 * ones)
        else:
            self.prior = GaussianPrior(0 * ones, np.eye(dimension_count))

    def render_stimulus(self, stimulus):
        return np.zeros((1, 1, 3), np.uint8)


def answer_from_model(search, target, answer_count, rng):
    """Sample answers from the search's own response model at `target`."""
    model = search.state.config.model
    for _ in range(answer_count):
        features = stack_pair_features([search.ask()])
        probabilities = model.compute_probabilities(target[None], features).ravel()
        search.tell(model.choices[rng.choice(len(probabilities), p=probabilities)])
