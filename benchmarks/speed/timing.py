"""Measures wall-clock time and peak resident memory, on Linux."""

import os
import re
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.speed.rows import Measurement

KIB_PER_MIB = 1024
RESET_PEAK_MEMORY = "5"  # A command of /proc/PID/clear_refs.


def measure_call(
    function: Callable[[], object], repeat_count: int, setup: Callable[[], object] | None = None
) -> Measurement:
    """Time `repeat_count` calls of `function`. `setup` runs before each, and is not timed."""
    Path("/proc/self/clear_refs").write_text(RESET_PEAK_MEMORY)
    seconds = []
    for _ in range(repeat_count):
        if setup:
            setup()
        seconds.append(timeit.timeit(function, "gc.enable()", number=1))
    [peak_kib] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Measurement(seconds, int(peak_kib) / KIB_PER_MIB)


def measure_process(arguments: Sequence[object], repeat_count: int) -> Measurement:
    """Time `repeat_count` runs of Python with `arguments`, each from its start to its exit."""
    command = [sys.executable, *map(str, arguments)]
    seconds = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start_time)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
    return Measurement(seconds, usage.ru_maxrss / KIB_PER_MIB)
