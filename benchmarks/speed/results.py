"""The JSON file that holds one run of the speed benchmark."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from app import __version__
from app.common.filesystem import create_directory, write_atomically
from app.common.versioned_json import Versioned, read_versioned_json
from benchmarks.speed.rows import RowResult

FORMAT = 1


class RunResults(Versioned, frozen=True, kw_only=True):
    """The rows of one run, with the software and the machine that they were measured on."""

    facedial_version: str
    python_version: str
    processor: str
    core_count: int | None
    rows: list[RowResult]


def write_results(path: Path, rows: Sequence[RowResult]) -> None:
    """Write `rows`, which were measured on this machine, to `path`."""
    model_name = re.search(r"model name\s*:\s*(.*)", Path("/proc/cpuinfo").read_text())
    results = RunResults(
        format=FORMAT,
        facedial_version=__version__,
        python_version=platform.python_version(),
        processor=model_name[1] if model_name else platform.machine(),
        core_count=os.process_cpu_count(),
        rows=list(rows),
    )
    create_directory(path.parent)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(results) + b"\n")


def read_results(path: Path) -> RunResults:
    """Read a results file, or raise a `FacedialError` that names `path`."""
    return read_versioned_json(path, RunResults, FORMAT)
