"""The Compare page, which connects the annotation controller to its widgets."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QWidget

from app.annotation.comparisons import slugify_attribute
from app.annotation.database import COMPARISONS_SUFFIX
from app.ui.annotation.controller import AnnotationController, AnnotationViewModel
from app.ui.annotation.progress_panel import ProgressPanel
from app.ui.annotation.setup_form import AnnotationSetupForm
from app.ui.support.notifier import Notifier
from app.ui.support.preferences import Preferences
from app.ui.widgets import dialogs
from app.ui.widgets.choice_view import ChoiceView


class AnnotationPage(QStackedWidget):
    """Displays the setup form, or the running annotation session."""

    def __init__(
        self, notifier: Notifier, preferences: Preferences, slider_pack_directories: Sequence[Path]
    ) -> None:
        super().__init__()
        self.controller = AnnotationController(self, notifier)
        self.setup_form = AnnotationSetupForm(preferences, slider_pack_directories)
        self.choice_view = ChoiceView()
        self.progress_panel = ProgressPanel()
        self._session_page = QWidget()
        row = QHBoxLayout(self._session_page)
        row.setContentsMargins(0, 12, 12, 12)
        row.addWidget(self.choice_view, 1)
        row.addWidget(self.progress_panel)
        self.addWidget(self.setup_form)
        self.addWidget(self._session_page)

        self.controller.view_model_changed.connect(self._show_view_model)
        self.choice_view.answered.connect(self.controller.submit_answer)
        for button, handler in (
            (self.setup_form.start_button, self._start_session),
            (self.progress_panel.undo_button, self.controller.undo_answer),
            (self.progress_panel.merge_button, self._merge_files),
            (self.progress_panel.export_button, self._export_csv),
            (self.progress_panel.close_button, self._close_session),
        ):
            button.clicked.connect(handler)

    def reload_packs(self) -> None:
        """List the slider packs again, after one was installed or removed."""
        self.setup_form.reload_packs()

    def shut_down(self) -> None:
        """Finish pending writes."""
        self.controller.shut_down()

    def _start_session(self) -> None:
        if settings := self.setup_form.get_settings():
            self.setup_form.save_preferences()
            self.controller.start_session(settings)

    def _show_view_model(self, view_model: AnnotationViewModel) -> None:
        self.progress_panel.show_progress(view_model.progress, view_model.training_command)
        self.choice_view.show_question(view_model.question)
        self.setCurrentWidget(self._session_page)

    def _merge_files(self) -> None:
        suffixes = ".csv", COMPARISONS_SUFFIX
        if paths := dialogs.ask_for_files(self, "Merge other raters' answers", suffixes):
            self.controller.merge_files(paths)

    def _export_csv(self) -> None:
        if session := self.controller.session:
            proposed_path = session.directory / f"{slugify_attribute(session.attribute)}.csv"
            if path := dialogs.ask_for_output_file(self, "Save the answers", proposed_path):
                self.controller.export_csv(path)

    def _close_session(self) -> None:
        self.controller.close_session()
        self.setCurrentWidget(self.setup_form)
