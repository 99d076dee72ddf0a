"""Process-wide settings, which only an entry point may apply.

The Python API runs in its caller's process, and never calls `configure_process`.
"""

import atexit
import ctypes
import gc
import os
import platform

# Parameter numbers of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MIB = 2**20

_is_configured = False


def configure_process() -> None:
    """Tune the allocator and the thread pools for a process that runs only Facedial.

    Call it before NumPy is imported and before any thread starts. It imports no heavy library:
    `app.models.sessions` applies ONNX Runtime's global settings when the first model loads.
    """
    global _is_configured
    _is_configured = True
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin.
    atexit.register(gc.freeze)  # Shutdown then skips the search for cycles in every module.
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_ARENA_MAX, 1)  # Per-thread arenas would each stay at their own peak size.
        # Page faults cost more than the computation in the new pages, so freed pages are reused.
        set_option(_M_MMAP_THRESHOLD, 32 * _MIB)
        set_option(_M_TRIM_THRESHOLD, 128 * _MIB)


def is_process_configured() -> bool:
    """Return whether `configure_process` has run, so that global library state may be changed."""
    return _is_configured
