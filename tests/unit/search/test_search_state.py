"""Search states are deterministic, and independent of each other."""

import numpy as np
import pytest

from app.search.core.engine import Search
from app.search.core.state import apply_answer, select_pair
from tests.support.search import PointSpace


def run_search(seed, actions):
    np.random.seed(None)  # emcee uses the global state unless it is given another
    search = Search(PointSpace(3), seed=seed)
    for action in actions:
        if action == "undo":
            search.undo()
        else:
            search.tell(action)
    return search.ask(), search.samples.tolist()


def test_state_depends_only_on_the_seed_and_the_answers():
    expected = run_search(1, ["left", "cant_tell"])
    assert run_search(1, ["undo", "left", "right", "undo", "cant_tell"]) == expected
    assert run_search(2, ["left", "cant_tell"]) != expected
    assert run_search(1, ["left", "right"]) != expected


def test_apply_answer_leaves_its_input_unchanged():
    state = Search(PointSpace(2)).state
    samples = state.posterior.samples.copy()
    pair = select_pair(state)
    next_state = apply_answer(state, "left")
    assert next_state.answers == ((pair, "left"),)
    assert next_state.spreads == (state.posterior.spread, next_state.posterior.spread)
    assert state.answers == ()
    assert select_pair(state) == pair
    np.testing.assert_array_equal(state.posterior.samples, samples)


def test_sides_are_randomized():
    pairs = [Search(PointSpace(1), seed=seed).ask() for seed in range(100)]
    assert 35 < sum(pair.left.point < pair.right.point for pair in pairs) < 65


def test_tell_uses_the_given_pair():
    space = PointSpace(1)
    search = Search(space)
    search.tell("right", (space.at([-1]), space.at([1])))
    assert search.guess.point == pytest.approx([0.7], abs=0.2)
