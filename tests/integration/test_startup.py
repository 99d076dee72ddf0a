"""What starting the command line and importing the Python API do to a fresh process."""

import subprocess
import sys

import pytest

from tests.support.paths import REPOSITORY_ROOT

HELP_SCRIPT = """
import contextlib, sys
from app.__main__ import main
with contextlib.suppress(SystemExit):
    main(sys.argv[1:])
print(*sys.modules, file=sys.stderr)
"""
IMPORT_SCRIPT = """
import gc, logging, os, sys, threading
import cv2, onnxruntime, pyvips

def get_global_state():
    return {
        "environment": dict(os.environ),
        "thread count": threading.active_count(),
        "log handlers": [*logging.root.handlers],
        "log level": logging.root.level,
        "exception hook": sys.excepthook,
        "gc threshold": gc.get_threshold(),
        "libvips cache": pyvips.cache_get_max(),
        "OpenCV threads": cv2.getNumThreads(),
    }

def record_call(*arguments):
    print("ONNX Runtime was configured")

onnxruntime.set_default_logger_severity = onnxruntime.create_and_register_allocator = record_call
before = get_global_state()
import facedial, facedial.search
print(*(name for name, value in get_global_state().items() if value != before[name]), end="")
"""


def run_script(script, environment, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(
        command, cwd=REPOSITORY_ROOT, env=environment, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize("command", ["", "edit", "search simulate"])
def test_help_imports_no_library(subprocess_environment, command):
    result = run_script(HELP_SCRIPT, subprocess_environment, *command.split(), "--help")
    assert result.stdout.startswith("usage: facedial")
    assert not {"logging", "msgspec", "numpy", "PySide6"} & set(result.stderr.split())


@pytest.mark.slow
def test_importing_facedial_changes_no_global_state(subprocess_environment):
    assert run_script(IMPORT_SCRIPT, subprocess_environment).stdout == ""
