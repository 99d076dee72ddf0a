"""Loads an experiment and runs the user's own search, off the GUI thread."""

import contextlib
from collections.abc import Callable, Mapping
from typing import override

from PySide6.QtCore import QObject, Signal

from app.common.choice import Choice
from app.search.core.space import ProgressCallback
from app.search.studies.experiment import Experiment
from app.search.studies.session import StudySession
from app.search.studies.trial import TrialState, advance_trial
from app.ui.search.view_model import SearchViewModel, build_view_model
from app.ui.support.notifier import Notifier
from app.ui.support.question_controller import QuestionController, TaskKind


class _LoadCanceledError(Exception):
    """Raised by the progress callback to abort the loading of an experiment."""


class SearchController(QuestionController[StudySession, TrialState, SearchViewModel]):
    """Prefetches the posterior and the images that follow each possible answer.

    Args:
        parent: The owner.
        notifier: Receives errors.
    """

    experiment_loaded = Signal()
    load_progressed = Signal(int, int)  # The number of images embedded, and their total.

    def __init__(self, parent: QObject, notifier: Notifier) -> None:
        super().__init__(parent, "search", notifier)
        self.experiment: Experiment | None = None
        self._notifier = notifier

    def load_experiment(self, create_experiment: Callable[[ProgressCallback], Experiment]) -> None:
        """Call `create_experiment` on the worker thread. `close_session` cancels it."""
        self.close_session()
        cancel_event = self._cancel_event

        def report_progress(completed_count: int, total_count: int) -> None:
            if cancel_event.is_set():
                raise _LoadCanceledError
            self.load_progressed.emit(completed_count, total_count)

        def run_task() -> Experiment | None:
            with contextlib.suppress(_LoadCanceledError):
                return create_experiment(report_progress)
            return None

        def handle_result(experiment: Experiment | None) -> None:
            if experiment is None or cancel_event.is_set():
                return
            self.experiment = experiment
            if messages := experiment.space.skipped_messages:
                self._notifier.report_error(f"Pictures left out: {len(messages)}. {messages[0]}")
            self.experiment_loaded.emit()

        self.queue.submit_task(run_task, handle_result, kind=TaskKind.OPEN)

    def start_session(self, participant: str) -> None:
        """Start or resume the session of `participant` in the loaded experiment."""
        if experiment := self.experiment:
            self._open_session(lambda: StudySession(experiment, participant))

    @override
    def close_session(self) -> None:
        super().close_session()
        self.experiment = None

    @override
    def _get_current_state(self, session: StudySession) -> TrialState:
        return session.state

    @override
    def _build_view_model(self, session: StudySession, state: TrialState) -> SearchViewModel:
        return build_view_model(session.experiment, state)

    @override
    def _list_prefetch_keys(self, view_model: SearchViewModel) -> list[str]:
        return list(view_model.question.choices)

    @override
    def _compute_next_state(self, session: StudySession, state: TrialState, key: str) -> TrialState:
        next_state = advance_trial(state, Choice(key))
        self._build_view_model(session, next_state)  # This fills the experiment's image cache.
        return next_state

    @override
    def _record_answer(
        self,
        session: StudySession,
        state: TrialState,
        choice: Choice,
        response_seconds: float,
        prefetch_cache: Mapping[str, TrialState],
    ) -> TrialState:
        # The states differ if rendering failed after the previous answer was stored. The user
        # has then not seen the session's current pair, so this is not an answer to it.
        if session.state is state:
            session.record_answer(choice, response_seconds, prefetch_cache.get(choice))
        return session.state

    @override
    def _delete_last_answer(self, session: StudySession, state: TrialState) -> TrialState:
        if session.state is state:
            session.undo_answer()
        return session.state
