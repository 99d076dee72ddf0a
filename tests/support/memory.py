"""Measurement of the memory that live NumPy arrays, and the whole process, occupy."""

import contextlib
import gc
import re
import tracemalloc
from pathlib import Path

import numpy as np

PROCESS_STATUS_PATH = Path("/proc/self/status")


@contextlib.contextmanager
def trace_allocations():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def measure_array_mib():
    """Return the size of the reachable arrays that were allocated under `trace_allocations`."""
    gc.collect()
    traces = tracemalloc.take_snapshot().traces
    return sum(trace.size for trace in traces if trace.domain == np.lib.tracemalloc_domain) / 2**20


def measure_resident_mib():
    """Return the resident set size of this process. It needs Linux."""
    return int(re.search(r"VmRSS:\s*(\d+)", PROCESS_STATUS_PATH.read_text())[1]) / 1024
