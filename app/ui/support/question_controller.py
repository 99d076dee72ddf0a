"""The ask-and-prefetch loop that the Search and Compare pages share."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Mapping
from enum import Enum, auto

from PySide6.QtCore import QObject, Signal

from app.common.choice import Choice
from app.common.errors import FacedialError
from app.ui.support.notifier import Notifier
from app.ui.support.task_queue import TaskQueue


class TaskKind(Enum):
    """The kinds of task on a question controller's queue."""

    OPEN = auto()
    TRANSITION = auto()
    PREFETCH = auto()


class QuestionController[Session, State, ViewModel](QObject):
    """Runs a session on a worker thread, and computes the next question while one is displayed.

    A subclass implements the hooks at the end of the class. They run on the one worker thread, in
    order, so the session needs no lock.

    Attributes:
        session: The open session, or None.
        state: The state whose question is displayed.
        view_model: The view model of `state`, or None while no session is open.
        queue: The worker. Submit to it any other task that reads the session's files.
    """

    view_model_changed = Signal(object)
    open_failed = Signal()

    def __init__(self, parent: QObject, name: str, notifier: Notifier) -> None:
        super().__init__(parent)
        self.session: Session | None = None
        self.state: State | None = None
        self.view_model: ViewModel | None = None
        self.queue = TaskQueue(self, name, notifier)
        self.queue.task_failed.connect(self._handle_task_failure)
        # The successors of `state`. Each displayed state gets a new dictionary.
        self._prefetch_cache: dict[str, State] = {}
        # Set when the session closes, so that the results of its pending tasks are discarded.
        self._cancel_event = threading.Event()

    def submit_answer(self, choice: Choice, response_seconds: float) -> None:
        """Store the answer to the displayed question, and display the next one."""
        prefetch_cache = self._prefetch_cache
        self._submit_transition(
            lambda session, state: self._record_answer(
                session, state, choice, response_seconds, prefetch_cache
            )
        )

    def undo_answer(self) -> None:
        """Delete the last answer, and display its question again."""
        self._submit_transition(self._delete_last_answer)

    def close_session(self) -> None:
        """Release the session. An answer that was already submitted is still stored."""
        self._discard_session()

    def shut_down(self) -> None:
        """Close the session, and wait until all submitted answers and files are written."""
        self.close_session()
        self.queue.shut_down(finish_pending=True)

    def _discard_session(self) -> None:
        self._cancel_event.set()
        self._cancel_event = threading.Event()
        self.queue.cancel_tasks(TaskKind.OPEN)
        self.queue.cancel_tasks(TaskKind.PREFETCH)
        self.session = None
        self.state = None
        self.view_model = None
        self._prefetch_cache = {}

    def _open_session(self, create_session: Callable[[], Session]) -> None:
        """Replace the session with the result of `create_session`, called on the worker thread."""

        def open_session() -> tuple[Session, State]:
            session = create_session()
            return session, self._get_current_state(session)

        self._discard_session()
        self._submit_state_task(open_session, TaskKind.OPEN)

    def _submit_transition(self, transition: Callable[[Session, State], State]) -> None:
        """Apply `transition` to the displayed state, unless another transition is pending.

        A second click that arrives before the next pair is displayed does not answer that pair.
        """
        session = self.session
        state = self.state
        if session is None or state is None or self.queue.has_task(TaskKind.TRANSITION):
            return
        self.queue.cancel_tasks(TaskKind.PREFETCH)
        self._submit_state_task(lambda: (session, transition(session, state)), TaskKind.TRANSITION)

    def _submit_state_task(self, task: Callable[[], tuple[Session, State]], kind: TaskKind) -> None:
        cancel_event = self._cancel_event

        def run_task() -> tuple[Session, State, ViewModel]:
            session, state = task()
            return session, state, self._build_view_model(session, state)

        def handle_result(result: tuple[Session, State, ViewModel]) -> None:
            if not cancel_event.is_set():
                self._publish_state(*result)

        self.queue.submit_task(run_task, handle_result, kind=kind)

    def _publish_state(self, session: Session, state: State, view_model: ViewModel) -> None:
        self.session = session
        self.state = state
        self.view_model = view_model
        self._prefetch_cache = {}
        self.view_model_changed.emit(view_model)
        for key in self._list_prefetch_keys(view_model):
            task = functools.partial(
                self._prefetch_state, session, state, key, self._prefetch_cache
            )
            self.queue.submit_task(task, kind=TaskKind.PREFETCH)

    def _prefetch_state(
        self, session: Session, state: State, key: str, cache: dict[str, State]
    ) -> None:
        with contextlib.suppress(FacedialError):  # It recurs, and is reported, on that answer.
            cache[key] = self._compute_next_state(session, state, key)

    def _handle_task_failure(self, kind: Hashable, _error: BaseException) -> None:
        if kind is TaskKind.OPEN and not self.queue.has_task(TaskKind.OPEN):
            self.open_failed.emit()

    def _get_current_state(self, session: Session) -> State:
        """Return the state of a session that has just been opened."""
        raise NotImplementedError

    def _build_view_model(self, session: Session, state: State) -> ViewModel:
        """Return everything that is displayed for `state`."""
        raise NotImplementedError

    def _list_prefetch_keys(self, view_model: ViewModel) -> list[str]:
        """Return one key for each distinct successor of the displayed state (GUI thread)."""
        raise NotImplementedError

    def _compute_next_state(self, session: Session, state: State, key: str) -> State:
        """Return the successor of `state` for `key`, without storing anything."""
        raise NotImplementedError

    def _record_answer(
        self,
        session: Session,
        state: State,
        choice: Choice,
        response_seconds: float,
        prefetch_cache: Mapping[str, State],
    ) -> State:
        """Store the answer to the question of `state`, and return the next state."""
        raise NotImplementedError

    def _delete_last_answer(self, session: Session, state: State) -> State:
        """Delete the last answer, and return the state that asks its question."""
        raise NotImplementedError
