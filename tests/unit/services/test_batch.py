import threading
import weakref

import numpy as np

from app.common.errors import InputError
from app.services.batch import MAX_CONCURRENT_JOBS, BatchFailure, BatchSuccess, run_batch


def test_results_keep_input_order_when_a_later_task_finishes_first():
    second_finished = threading.Event()

    def run_task(item):
        if item == 0:
            assert second_finished.wait(10)
        second_finished.set()
        return item * 10

    assert [*run_batch(range(3), run_task)] == [BatchSuccess(i, i * 10) for i in range(3)]


def test_batch_continues_after_a_failure():
    error = InputError("item 1 is invalid")

    def run_task(item):
        if item == 1:
            raise error

    results = [*run_batch(range(3), run_task)]
    assert results == [BatchSuccess(0, None), BatchFailure(1, error), BatchSuccess(2, None)]


def test_memory_error_becomes_a_failure_that_names_the_item():
    def run_task(item):
        raise MemoryError

    [result] = run_batch(["large.tif"], run_task)
    assert "large.tif" in str(result.error)


def test_unexpected_exception_fails_only_its_item():
    failure, success = run_batch([0, 2], lambda item: 1 / item)
    assert "Cannot process 0 (ZeroDivisionError" in str(failure.error)
    assert success == BatchSuccess(2, 0.5)


def test_failure_does_not_keep_the_tasks_variables_alive(caplog):
    caplog.set_level("ERROR", "app")  # Captured log records would hold the traceback.
    references = []

    def run_task(item):
        pixels = np.zeros(1)
        references.append(weakref.ref(pixels))
        raise InputError("no face")

    [result] = run_batch([0], run_task)
    assert isinstance(result, BatchFailure)
    assert references[0]() is None


def test_canceled_batch_finishes_only_started_tasks():
    cancel_event = threading.Event()
    started_items = []

    def run_task(item):
        started_items.append(item)
        if len(started_items) >= 5:
            cancel_event.set()

    results = [*run_batch(range(50), run_task, cancel_event)]
    assert len(results) == len(started_items)
    assert 5 <= len(results) <= 5 + MAX_CONCURRENT_JOBS
