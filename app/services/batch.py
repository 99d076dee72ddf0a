"""A bounded parallel map that continues after an item fails."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from app.common.errors import FacedialError, format_exception_summary

logger = logging.getLogger(__name__)

# Decoding a photo takes a single core, so it overlaps with the edit of another photo.
MAX_CONCURRENT_JOBS = 2


@dataclass(frozen=True)
class BatchSuccess[Item, Value]:
    """An item, and the value that the task returned for it."""

    item: Item
    value: Value


@dataclass(frozen=True)
class BatchFailure[Item]:
    """An item, and the error that the task raised for it."""

    item: Item
    error: FacedialError


type BatchResult[Item, Value] = BatchSuccess[Item, Value] | BatchFailure[Item]


def run_batch[Item, Value](
    items: Iterable[Item],
    task: Callable[[Item], Value],
    cancel_event: threading.Event | None = None,
) -> Iterator[BatchResult[Item, Value]]:
    """Run `task` on each item, `MAX_CONCURRENT_JOBS` at a time, and yield the results in order.

    Args:
        items: The inputs. `str(item)` names an item in an error message.
        task: Called on a worker thread. Any exception that it raises becomes a `BatchFailure`.
        cancel_event: Once it is set, running tasks finish and no further task starts.
    """
    pending: deque[Future[BatchResult[Item, Value]]] = deque()
    with ThreadPoolExecutor(MAX_CONCURRENT_JOBS, "batch") as executor:
        for item in items:
            if cancel_event and cancel_event.is_set():
                break
            pending.append(executor.submit(run_batch_item, task, item))
            if len(pending) == MAX_CONCURRENT_JOBS:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


def run_batch_item[Item, Value](
    task: Callable[[Item], Value], item: Item
) -> BatchResult[Item, Value]:
    """Run `task` on `item`. An exception is logged with its traceback, and becomes a failure."""
    try:
        return BatchSuccess(item, task(item))
    except Exception as error:
        logger.info("Batch item %s failed", item, exc_info=True)
        if isinstance(error, MemoryError):
            return BatchFailure(item, FacedialError(f"Not enough memory to process {item}"))
        if not isinstance(error, FacedialError):
            cause = f"{type(error).__name__}: {format_exception_summary(error)}"
            return BatchFailure(item, FacedialError(f"Cannot process {item} ({cause})"))
        # Tracebacks reference the task's frames, which would keep each failed photo in memory.
        error.__cause__ = error.__context__ = None
        return BatchFailure(item, error.with_traceback(None))
