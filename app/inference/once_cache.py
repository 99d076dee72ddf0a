"""A thread-safe cache that computes each value once."""

import threading
from collections.abc import Callable


class OnceCache[Key, Value]:
    """Values by key. Different keys are computed concurrently, and a failure is not cached."""

    def __init__(self) -> None:
        self._values: dict[Key, Value] = {}
        self._locks: dict[Key, threading.Lock] = {}

    def __len__(self) -> int:
        return len(self._values)

    def get_or_compute(self, key: Key, compute_value: Callable[[], Value]) -> Value:
        """Return the value for `key`, waiting for any thread that is already computing it."""
        if key not in self._values:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._values:
                    self._values[key] = compute_value()
        return self._values[key]
