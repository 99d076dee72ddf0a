"""The task queue, the notifier, and the idleness check."""

import logging
import threading

import pytest
from PySide6.QtCore import QObject

from app.common.errors import FacedialError
from app.ui.support.notifier import Notifier
from app.ui.support.task_queue import DebounceTimer, TaskQueue, is_idle, shut_down_task_queues
from tests.support.gui_driver import wait_until_idle


@pytest.fixture
def root():
    root = QObject()
    yield root
    shut_down_task_queues(root)


@pytest.fixture
def notifications():
    return []


@pytest.fixture
def queue(root, notifications):
    notifier = Notifier(root)
    notifier.error_reported.connect(notifications.append)
    return TaskQueue(root, "test", notifier)


def block_worker(queue):
    """Occupy the worker thread until the returned event is set."""
    started = threading.Event()
    release = threading.Event()
    queue.submit_task(lambda: (started.set(), release.wait(60)))
    started.wait(60)
    return release


def test_task_runs_on_worker_thread_and_result_arrives_on_gui_thread(qtbot, root, queue):
    threads = []
    queue.submit_task(
        threading.current_thread,
        lambda worker: threads.extend([worker, threading.current_thread()]),
    )
    wait_until_idle(qtbot, root)
    assert threads[0] is not threading.main_thread()
    assert threads[1] is threading.main_thread()


def test_replace_task_cancels_only_queued_tasks_of_its_kind(qtbot, root, queue):
    results = []
    release = block_worker(queue)
    queue.submit_task(lambda: "stale", results.append, kind="render")
    queue.submit_task(lambda: "saved", results.append, kind="save")
    queue.replace_task(lambda: "latest", results.append, kind="render")
    release.set()
    wait_until_idle(qtbot, root)
    assert results == ["saved", "latest"]


def test_queue_is_busy_until_result_callback_returns(qtbot, root, queue):
    idle_states = []
    queue.submit_task(int, lambda _: idle_states.append(is_idle(root)))
    assert not is_idle(root)
    wait_until_idle(qtbot, root)
    assert idle_states == [False]


def test_active_debounce_timer_is_pending_work(qtbot, root):
    calls = []
    DebounceTimer(root, 20, lambda: calls.append("timeout")).start()
    wait_until_idle(qtbot, root)
    assert calls == ["timeout"]


def test_unexpected_exception_is_logged_with_traceback(qtbot, root, queue, notifications, caplog):
    def divide_by_zero():
        return 1 / 0

    queue.submit_task(divide_by_zero)
    wait_until_idle(qtbot, root)
    [notification] = notifications
    assert isinstance(notification.exception, ZeroDivisionError)
    assert notification.is_unexpected
    assert "ZeroDivisionError" in notification.message
    assert caplog.records[-1].levelno == logging.ERROR
    assert "in divide_by_zero" in caplog.text


def test_expected_error_is_reported_verbatim_with_its_kind(qtbot, root, queue, notifications):
    error = FacedialError("quality is 0")
    failures = []

    def raise_error():
        raise error

    queue.task_failed.connect(lambda *failure: failures.append(failure))
    queue.submit_task(raise_error, kind="save")
    wait_until_idle(qtbot, root)
    [notification] = notifications
    assert notification.message == "quality is 0"
    assert not notification.is_unexpected
    assert failures == [("save", error)]


@pytest.mark.parametrize(("finish_pending", "expected_calls"), [(False, []), (True, ["task"])])
def test_shut_down_delivers_no_result(qtbot, queue, finish_pending, expected_calls):
    calls = []
    release = block_worker(queue)
    queue.submit_task(lambda: calls.append("task"), lambda _: calls.append("result"))
    threading.Timer(0.2, release.set).start()
    queue.shut_down(finish_pending=finish_pending)
    queue.submit_task(lambda: calls.append("late task"))
    qtbot.wait(10)
    assert calls == expected_calls
