"""Runs the commands on several photos, with a progress dialog, and exports photos."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QProgressDialog, QWidget

from app.editing.document import Document
from app.editing.state import EditState
from app.services.batch import BatchFailure, BatchResult, BatchSuccess
from app.services.edit_transfer import TransferResult
from app.services.exporting import ExportJob, ExportResult, export_photos
from app.services.opening import open_with_stored_edit
from app.services.preset_application import PresetResult
from app.ui.editor.controller import EditorController
from app.ui.editor.export_dialog import ExportDialog
from app.ui.editor.save_controller import SaveController
from app.ui.support.preferences import Preferences
from app.ui.support.task_queue import TaskQueue
from app.ui.widgets import dialogs

DEFAULT_OUTPUT_DIRECTORY_NAME = "edited"


class BatchController(QObject):
    """Runs one batch at a time, and reports its failures and remarks when it ends.

    Attributes:
        progress_dialog: The modal dialog of the running batch, or None.
    """

    batch_finished = Signal()
    _progress_changed = Signal(int)  # Emitted on the worker thread.

    def __init__(
        self,
        parent: QWidget,
        controller: EditorController,
        save_controller: SaveController,
        preferences: Preferences,
    ) -> None:
        super().__init__(parent)
        self.progress_dialog: QProgressDialog | None = None
        self._dialog_parent = parent
        self._controller = controller
        self._session = controller.session
        self._save_controller = save_controller
        self._preferences = preferences
        self._cancel_event = threading.Event()
        self._batch_queue = TaskQueue(self, "batch", controller.notifier)
        self._batch_queue.task_failed.connect(self._close_progress_dialog)
        self._progress_changed.connect(self._show_progress)

    def export_photos(self, source_paths: Sequence[Path]) -> None:
        """Ask for the export options, and export each of `source_paths` with its own edit."""
        document = self._session.document
        edit_state = self._session.edit_state
        parent_directory = self._save_controller.get_output_directory(source_paths[0])
        dialog = ExportDialog(
            self._dialog_parent,
            self._preferences,
            source_paths,
            parent_directory / DEFAULT_OUTPUT_DIRECTORY_NAME,
        )
        is_accepted = dialog.exec()
        dialog.deleteLater()
        if not is_accepted:
            return
        options = dialog.options
        jobs = dialog.create_jobs()

        def load_edit(path: Path) -> tuple[Document, EditState]:
            if document and path == document.path:
                return document, edit_state
            return open_with_stored_edit(self._controller.get_model_set(), path)

        def export_jobs(event: threading.Event) -> Iterator[BatchResult[ExportJob, ExportResult]]:
            return export_photos(jobs, load_edit, options, cancel_event=event)

        def mark_exported(result: ExportResult) -> None:
            if document is None or result.source_path != document.path:
                return
            if self._session.is_current_document(document):
                self._save_controller.mark_exported(result.edit_state)

        def finish_export(results: list[BatchResult[ExportJob, ExportResult]]) -> None:
            for result in results:
                if isinstance(result, BatchSuccess):
                    mark_exported(result.value)
            self.report_results("Exported", len(jobs), results)

        self.run_with_progress("Exporting…", len(jobs), export_jobs, finish_export)

    def shut_down(self) -> None:
        """Let the running items finish, and start no further item."""
        self._cancel_event.set()

    def run_with_progress[Item, Value](
        self,
        progress_text: str,
        item_count: int,
        iterate_results: Callable[[threading.Event], Iterator[BatchResult[Item, Value]]],
        on_finished: Callable[[list[BatchResult[Item, Value]]], object],
        *,
        discard_if_canceled: bool = False,
    ) -> None:
        """Run a batch in the background.

        Args:
            progress_text: The label of the progress dialog.
            item_count: The number of results if the batch is not canceled.
            iterate_results: Called on the worker thread with the event that cancels the batch.
            on_finished: Called on the GUI thread with all results, once the dialog has closed.
            discard_if_canceled: Whether a canceled batch omits the call of `on_finished`.
        """
        cancel_event = threading.Event()
        self._cancel_event = cancel_event
        dialog = QProgressDialog(progress_text, "Cancel", 0, item_count, self._dialog_parent)
        dialog.setWindowModality(Qt.WindowModality.WindowModal)
        dialog.setAutoReset(False)
        dialog.canceled.connect(cancel_event.set)
        dialog.show()
        self.progress_dialog = dialog

        def collect_results() -> list[BatchResult[Item, Value]]:
            results = []
            for result in iterate_results(cancel_event):
                results.append(result)
                self._progress_changed.emit(len(results))
            return results

        def finish_batch(results: list[BatchResult[Item, Value]]) -> None:
            self._close_progress_dialog()
            if not (discard_if_canceled and cancel_event.is_set()):
                on_finished(results)

        self._batch_queue.submit_task(collect_results, finish_batch)

    def report_results[Item, Value: ExportResult | TransferResult | PresetResult](
        self,
        summary_prefix: str,
        photo_count: int,
        results: Sequence[BatchResult[Item, Value]],
        earlier_remarks: Sequence[str] = (),
    ) -> None:
        """Report "`summary_prefix` 2 of `photo_count` photos", with any failures and notices."""
        success_count = 0
        remarks = [*earlier_remarks]
        for result in results:
            if isinstance(result, BatchFailure):
                remarks.append(str(result.error))
                continue
            success_count += 1
            if result.value.notice:
                remarks.append(result.value.notice)
        summary = f"{summary_prefix} {success_count} of {photo_count} photos"
        self._controller.notifier.report_status(summary)
        self.batch_finished.emit()
        if remarks:
            is_collapsed = self._controller.is_client_mode  # A remark can imply a rating.
            dialogs.show_report(
                self._dialog_parent, f"{summary}.", remarks, is_collapsed=is_collapsed
            )

    def _show_progress(self, finished_count: int) -> None:
        if self.progress_dialog and not self._cancel_event.is_set():
            self.progress_dialog.setValue(finished_count)

    def _close_progress_dialog(self) -> None:
        if dialog := self.progress_dialog:
            self.progress_dialog = None
            dialog.hide()
            dialog.deleteLater()
