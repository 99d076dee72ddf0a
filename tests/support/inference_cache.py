"""Shares the shipped models' sessions and outputs between tests.

Hundreds of tests open the same two portraits. Each distinct input still runs the real model.
"""

import functools
import hashlib
import pickle
import threading

from app.common.paths import SHIPPED_MODEL_DIRECTORY
from app.models import providers

MAX_CACHED_BYTES_PER_MODEL = 96 * 2**20


class CachingSession:
    """An inference session that returns a copy of its earlier outputs for equal inputs."""

    def __init__(self, session):
        self._session = session
        self._lock = threading.Lock()
        # The outputs are pickled, so that they are copies and do not count as leaked arrays.
        self._outputs = {}
        self._byte_count = 0

    def __getattr__(self, name):
        return getattr(self._session, name)

    def run(self, output_names, inputs):
        key = hashlib.sha256(pickle.dumps((output_names, inputs))).digest()
        with self._lock:
            if key in self._outputs:
                self._outputs[key] = self._outputs.pop(key)  # now the most recently used
                return pickle.loads(self._outputs[key])
        outputs = self._session.run(output_names, inputs)
        with self._lock:
            if key not in self._outputs:
                self._outputs[key] = pickle.dumps(outputs, protocol=4)
                self._byte_count += len(self._outputs[key])
            while self._byte_count > MAX_CACHED_BYTES_PER_MODEL:
                self._byte_count -= len(self._outputs.pop(next(iter(self._outputs))))
        return outputs


def cache_shipped_sessions(monkeypatch):
    """Make every `OnnxModel` of a shipped file use one `CachingSession`."""
    create_cpu_session = providers.create_cpu_session
    get_shared_session = functools.cache(lambda path: CachingSession(create_cpu_session(path)))

    def get_session(path):
        if path.is_relative_to(SHIPPED_MODEL_DIRECTORY):
            return get_shared_session(path)
        return create_cpu_session(path)

    monkeypatch.setattr(providers, "create_cpu_session", get_session)
