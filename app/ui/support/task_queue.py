"""Background task queues and debounce timers, and the test of whether all of them are idle."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from app.ui.support.notifier import Notifier, log_exception

THREAD_NAME_PREFIX = "task-queue"


class _PendingTask(NamedTuple):
    kind: Hashable
    on_result: Callable[[Any], object] | None


class TaskQueue(QObject):
    """Runs tasks in order on one worker thread, and delivers their results on the GUI thread.

    Call its methods on the GUI thread only. A task's `kind` is any hashable label, by which it
    can be canceled or replaced until it starts.

    Args:
        parent: The owner. `is_idle` and `shut_down_task_queues` find the queue through it.
        name: The name of the worker thread in the log.
        notifier: Receives the exceptions of tasks. Without one, they are only logged.
    """

    task_failed = Signal(object, object)  # The task's kind, and its exception.
    busy_changed = Signal(bool)
    _future_finished = Signal(object)

    def __init__(self, parent: QObject, name: str, notifier: Notifier | None = None) -> None:
        super().__init__(parent)
        self.is_stopped = False
        self._notifier = notifier
        self._executor = ThreadPoolExecutor(1, f"{THREAD_NAME_PREFIX}-{name}")
        self._pending_tasks: dict[Future[Any], _PendingTask] = {}
        # A callback that opens a modal dialog runs a nested event loop, so deliveries can nest.
        self._delivery_depth = 0
        self._future_finished.connect(self._deliver_result, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        """Whether a task is queued, running, or having its result delivered."""
        return bool(self._pending_tasks or self._delivery_depth)

    def has_task(self, kind: Hashable) -> bool:
        """Return whether a task of `kind` is queued, running, or waiting for delivery."""
        return any(task.kind == kind for task in self._pending_tasks.values())

    def submit_task[Result](
        self,
        task: Callable[[], Result],
        on_result: Callable[[Result], object] | None = None,
        *,
        kind: Hashable = None,
    ) -> None:
        """Queue `task`, and call `on_result` with its return value unless it raises."""
        if self.is_stopped:  # Timer and paint events can arrive after the window has closed.
            return
        future = self._executor.submit(task)
        self._pending_tasks[future] = _PendingTask(kind, on_result)
        future.add_done_callback(self._future_finished.emit)
        self.busy_changed.emit(True)

    def replace_task[Result](
        self,
        task: Callable[[], Result],
        on_result: Callable[[Result], object] | None = None,
        *,
        kind: Hashable,
    ) -> None:
        """Cancel the tasks of `kind` that have not started, and queue `task`."""
        self.cancel_tasks(kind)
        self.submit_task(task, on_result, kind=kind)

    def cancel_tasks(self, kind: Hashable) -> None:
        """Cancel the tasks of `kind` that have not started."""
        for future, task in self._pending_tasks.items():
            if task.kind == kind:
                future.cancel()

    def shut_down(self, *, finish_pending: bool = False) -> None:
        """Wait for the running task, and deliver no further result.

        Args:
            finish_pending: Whether the queued tasks also run, instead of being canceled.
        """
        self.is_stopped = True
        self._pending_tasks.clear()
        self._executor.shutdown(cancel_futures=not finish_pending)

    def _deliver_result(self, future: Future[Any]) -> None:
        task = self._pending_tasks.pop(future, None)
        self._delivery_depth += 1
        try:
            if future.cancelled():
                pass
            elif error := future.exception():
                self._report_failure(task, error)
            elif task and task.on_result:
                task.on_result(future.result())
        finally:
            self._delivery_depth -= 1
            self.busy_changed.emit(bool(self._pending_tasks))

    def _report_failure(self, task: _PendingTask | None, error: BaseException) -> None:
        if task:
            self.task_failed.emit(task.kind, error)
        if task and self._notifier:
            self._notifier.report_exception(error)
        else:
            log_exception(error)


class DebounceTimer(QTimer):
    """A single-shot timer that counts as pending work for `is_idle` while it is active."""

    def __init__(self, parent: QObject, interval_ms: int, callback: Callable[[], object]) -> None:
        super().__init__(parent, singleShot=True, interval=interval_ms)
        self.timeout.connect(callback)


def is_idle(root: QObject) -> bool:
    """Return whether no task queue or debounce timer among the descendants of `root` has work."""
    if any(queue.is_busy for queue in root.findChildren(TaskQueue)):
        return False
    return not any(timer.isActive() for timer in root.findChildren(DebounceTimer))


def shut_down_task_queues(root: QObject) -> None:
    """Stop every task queue and debounce timer among the descendants of `root`."""
    for timer in root.findChildren(DebounceTimer):
        timer.stop()
    for queue in root.findChildren(TaskQueue):
        queue.shut_down()
