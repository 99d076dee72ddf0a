"""The public ask/tell interface: a list of search states."""

import os
from pathlib import Path

from app.common.arrays import FloatArray
from app.common.choice import Choice
from app.common.csv_table import write_csv_table
from app.common.errors import InputError
from app.common.filesystem import create_directory
from app.search.core.acquisition import SelectorName
from app.search.core.ranking import (
    RankedPicture,
    compute_ranking,
    iterate_ranking_rows,
    validate_ranking_path,
)
from app.search.core.response_model import DEFAULT_LAPSE, ResponseName
from app.search.core.space import Space
from app.search.core.state import (
    SearchState,
    apply_answer,
    create_initial_state,
    create_search_config,
)
from app.search.core.stimulus import Pair, Stimulus


class Search:
    """A preference search: ask for a pair, tell which side is closer, and read the estimate.

    A search stores nothing on disk. The same arguments and answers give the same pairs.

    Args:
        space: The space to search, from `SpaceChoice(...).open()`.
        response: The response model: "bayesian" or "logistic".
        selector: How pairs are selected: "infogain" or "random".
        seed: A non-negative integer that determines every random draw.
        cant_tell: Whether "cant_tell" is a valid answer.
        lapse: The probability that an answer is arbitrary, above 0 and below 1.

    Raises:
        FacedialError: If an argument is invalid.
    """

    def __init__(
        self,
        space: Space,
        *,
        response: ResponseName = "bayesian",
        selector: SelectorName = "infogain",
        seed: int = 0,
        cant_tell: bool = True,
        lapse: float = DEFAULT_LAPSE,
    ) -> None:
        config = create_search_config(
            space, response=response, selector=selector, seed=seed, cant_tell=cant_tell, lapse=lapse
        )
        self.space = space
        self.states = [create_initial_state(config)]

    @property
    def state(self) -> SearchState:
        """The state after the latest answer."""
        return self.states[-1]

    @property
    def guess(self) -> Stimulus:
        """The stimulus for the posterior mean or, in the space "folder", the best image."""
        return self.state.guess

    @property
    def samples(self) -> FloatArray:
        """The posterior samples in display units, shape (768, len(space.dimensions))."""
        return self.state.posterior.samples * self.space.units

    @property
    def converged(self) -> bool:
        """Whether the remaining uncertainty is too small to see, so that the search can stop."""
        return self.state.converged

    def ask(self) -> Pair:
        """Return the next pair. It stays the same until it is answered."""
        return self.state.next_pair

    def tell(self, choice: Choice | str, pair: Pair | None = None) -> None:
        """Update the estimate with an answer.

        Args:
            choice: The closer side: "left", "right" or "cant_tell".
            pair: The two stimuli that were shown. The default is the pair from `ask`.

        Raises:
            FacedialError: If an argument is invalid. The search is then unchanged.
        """
        self.states.append(apply_answer(self.state, choice, pair))

    def compute_ranking(self) -> list[RankedPicture]:
        """Return every image of the space "folder" with its intervals, starting with `guess`.

        Raises:
            FacedialError: If the search is in another space.
        """
        return compute_ranking(self.state)

    def export_ranking(self, output: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result of `compute_ranking` as CSV.

        Args:
            output: The file to write. Its suffix must be .csv, and its directory is created.
            overwrite: Whether an existing file may be replaced.

        Raises:
            FacedialError: If the search has no ranking, or `output` cannot be written.
        """
        if not isinstance(output, str | os.PathLike):
            raise InputError(f"`output` is {output!r}: expected a path")
        if overwrite not in (True, False):
            raise InputError(f"`overwrite` is {overwrite!r}: expected True or False")
        output_path = Path(output)
        validate_ranking_path(output_path, overwrite=overwrite)
        ranking = self.compute_ranking()
        create_directory(output_path.parent)
        write_csv_table(output_path, iterate_ranking_rows(ranking))

    def undo(self) -> None:
        """Remove the latest answer, if there is one."""
        if len(self.states) > 1:
            self.states.pop()
