"""The jobs that each run in a new process, and import only what they measure."""

import importlib
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from app.common.process_config import configure_process
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.rows import Row, RowResult


class Interface(NamedTuple):
    """A title for the table, and a module of this package that defines `ROW_GENERATORS`."""

    title: str
    module_name: str


# Baselines come last, since they are measured only if an earlier row refers to them.
INTERFACES = {
    "startup": Interface("A new process", "startup"),
    "window": Interface("Window", "window"),
    "cli": Interface("Command line", "command_line"),
    "python": Interface("Python", "python_api"),
    "baselines": Interface("Reference", "baselines"),
}


def generate_input_files(portrait_path: Path, input_directory: Path) -> None:
    """Generate the inputs, without loading the imaging libraries into the parent process."""
    from benchmarks.speed.input_generation import generate_inputs

    generate_inputs(portrait_path, input_directory)


def measure_feature(
    interface: str,
    feature: str,
    input_directory: Path,
    task_pattern: re.Pattern[str] | None,
    required_tasks: Collection[str],
) -> list[RowResult]:
    """Measure the rows of `feature` in `interface` that `select_rows` selects."""
    if interface == "window":
        configure_process()  # The application does the same before it opens the window.
    with tempfile.TemporaryDirectory() as output_directory:
        # This process and its children must not read or write the user's own files.
        for kind in ("CACHE", "CONFIG", "DATA", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = output_directory
        module = importlib.import_module(f"benchmarks.speed.{INTERFACES[interface].module_name}")
        if feature not in module.ROW_GENERATORS:
            return []
        rows = module.ROW_GENERATORS[feature](Inputs(input_directory, Path(output_directory)))
        results = []
        for row in select_rows(rows, task_pattern, required_tasks):
            seconds, peak_mib = row.measure()
            results.append(
                RowResult(
                    feature=feature,
                    interface=INTERFACES[interface].title,
                    task=row.task,
                    reference=row.reference,
                    seconds=[duration / row.item_count for duration in seconds],
                    peak_mib=peak_mib,
                )
            )
        return results


def select_rows(
    rows: Iterable[Row], task_pattern: re.Pattern[str] | None, required_tasks: Collection[str]
) -> Iterator[Row]:
    """Yield the rows that match `task_pattern`, are required, or are an earlier row's reference."""
    required_tasks = set(required_tasks)
    for row in rows:
        if row.task in required_tasks or (task_pattern and task_pattern.search(row.task)):
            required_tasks.add(row.reference)
            yield row
