"""Searches answered by a synthetic oracle (Helbling, Appendix B)."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from app.common.arrays import FloatArray
from app.common.choice import Choice
from app.search.core.acquisition import SelectorName
from app.search.core.engine import Search
from app.search.core.response_model import ResponseName
from app.search.core.space import Space
from app.search.core.stimulus import Stimulus


@dataclass(frozen=True)
class SimulationResult:
    """One simulated search. `errors` is the metadata loss before any answer, then after each."""

    target: Stimulus
    search: Search
    errors: list[float]


@dataclass(frozen=True)
class Simulation:
    """An oracle that chooses the stimulus whose metadata is nearer to that of a random target.

    Attributes:
        space: The space to search.
        query_count: The number of answers in each trial.
        response: The response model of the search.
        selector: The pair selector of the search.
        seed: The seed of the targets, the searches and the oracle's errors.
        flip_probability: The probability that an answer is reversed.
        noise_sigma: The standard deviation of the noise added to the metadata of shown stimuli.
        compute_features: Returns a stimulus's metadata, instead of the space's own method.
    """

    space: Space
    _: KW_ONLY
    query_count: int = 30
    response: ResponseName = "bayesian"
    selector: SelectorName = "infogain"
    seed: int = 0
    flip_probability: float = 0
    noise_sigma: float = 0
    compute_features: Callable[[Stimulus], FloatArray] | None = None

    def run_trial(self, index: int) -> SimulationResult:
        """Run one search. Its target depends only on `seed` and `index`, not on the method."""
        rng = np.random.default_rng([self.seed, index])
        get_features = functools.cache(self.compute_features or self.space.compute_oracle_features)
        target = self.space.draw_stimuli(1, rng)[0]
        search = Search(
            self.space,
            response=self.response,
            selector=self.selector,
            seed=int(rng.integers(2**32)),
            cant_tell=False,
        )

        def measure_distance(stimulus: Stimulus, noise_sigma: float = 0) -> float:
            features = rng.normal(get_features(stimulus), noise_sigma)
            return float(np.linalg.norm(features - get_features(target)))

        errors = [measure_distance(search.guess)]
        for _ in range(self.query_count):
            left, right = (measure_distance(side, self.noise_sigma) for side in search.ask())
            is_flipped = rng.random() < self.flip_probability
            search.tell(Choice.LEFT if (left <= right) != is_flipped else Choice.RIGHT)
            errors.append(measure_distance(search.guess))
        return SimulationResult(target, search, errors)
