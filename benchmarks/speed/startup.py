"""Start-up times. A child's peak memory includes its parent's, so this imports no large library."""

from collections.abc import Iterator
from functools import partial

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.rows import (
    EMPTY_PROCESS_BOUND,
    EMPTY_WINDOW_BOUND,
    IMPORT_BOUND,
    Row,
    RowGenerator,
)
from benchmarks.speed.timing import measure_process

REPEAT_COUNT = 7
EXIT_AFTER_FIRST_PAINT = """
import os
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QWidget

class PaintFilter(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: os._exit(0))
        return False

def run_with_filter(application, run_event_loop=QApplication.exec):
    application.installEventFilter(paint_filter := PaintFilter())
    run_event_loop()

QApplication.exec = run_with_filter
"""
SHOW_MAIN_WINDOW = EXIT_AFTER_FIRST_PAINT + "from app.__main__ import main; main([])"
SHOW_EMPTY_WINDOW = (
    EXIT_AFTER_FIRST_PAINT
    + "application = QApplication([]); window = QWidget(); window.show(); application.exec()"
)


def _generate_startup_rows(_inputs: Inputs) -> Iterator[Row]:
    for task, arguments, reference in (
        ("The window, until it is painted", ["-c", SHOW_MAIN_WINDOW], EMPTY_WINDOW_BOUND),
        ("`facedial --help`", ["-m", "app", "--help"], EMPTY_PROCESS_BOUND),
        ("`import facedial`", ["-c", "import facedial"], IMPORT_BOUND),
        (EMPTY_WINDOW_BOUND, ["-c", SHOW_EMPTY_WINDOW], ""),
        (EMPTY_PROCESS_BOUND, ["-c", ""], ""),
        (IMPORT_BOUND, ["-c", "import cv2, onnxruntime, pyvips"], ""),
    ):
        yield Row(task, partial(measure_process, arguments, REPEAT_COUNT), reference)


ROW_GENERATORS: dict[str, RowGenerator] = {"start": _generate_startup_rows}
