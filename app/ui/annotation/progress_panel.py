"""The side panel of an annotation session: its progress, and the actions on its answers."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QPushButton, QVBoxLayout

from app.annotation.session import AnnotationProgress
from app.ui.widgets.factories import create_label, create_wide_progress_bar, set_optional_text

PANEL_WIDTH = 300


class ProgressPanel(QFrame):
    """Displays an `AnnotationProgress` and the training command. The page connects the buttons."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setFixedWidth(PANEL_WIDTH)
        self.count_label = create_label(role="title")
        self.progress_bar = create_wide_progress_bar()
        self.rater_count_label = create_label(role="muted", word_wrap=True)
        self.agreement_label = create_label(word_wrap=True)
        self.unreadable_label = create_label(role="warning", word_wrap=True)
        self.command_edit = QPlainTextEdit(readOnly=True)
        self.command_edit.setAccessibleName("Training command")
        self.command_edit.setFixedHeight(5 * self.fontMetrics().height())
        self.command_edit.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.undo_button = QPushButton("Undo the last answer")
        self.merge_button = QPushButton("Merge other raters' files…")
        self.export_button = QPushButton("Save as CSV…")
        self.close_button = QPushButton("Done for now")
        QShortcut(QKeySequence.StandardKey.Undo, self).activated.connect(self.undo_button.click)

        column = QVBoxLayout(self)
        column.setContentsMargins(16, 14, 16, 16)
        column.setSpacing(10)
        for widget in (
            self.count_label,
            self.progress_bar,
            self.rater_count_label,
            self.agreement_label,
            self.unreadable_label,
            self.undo_button,
        ):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(create_label("To train from these answers, run:", "muted"))
        column.addWidget(self.command_edit)
        for button in (self.merge_button, self.export_button, self.close_button):
            column.addWidget(button)

    def show_progress(self, progress: AnnotationProgress, training_command: str) -> None:
        """Display the answer counts, the raters' agreement, and `training_command`."""
        self.count_label.setText(f"{progress.answer_count:,} of about {progress.target_count:,}")
        self.progress_bar.setRange(0, progress.target_count)
        self.progress_bar.setValue(min(progress.answer_count, progress.target_count))
        rater_text = f"Yours: {progress.rater_answer_count:,}."
        if progress.answer_count >= progress.target_count:
            rater_text += " That is enough to train, and more would help."
        self.rater_count_label.setText(rater_text)
        agreement = progress.agreement
        set_optional_text(self.agreement_label, str(agreement) if agreement.rater_count > 1 else "")
        unreadable_text = f"Unreadable pictures left out: {progress.unreadable_count}"
        set_optional_text(
            self.unreadable_label, unreadable_text if progress.unreadable_count else ""
        )
        if training_command != self.command_edit.toPlainText():  # Setting it clears the selection.
            self.command_edit.setPlainText(training_command)
        self.undo_button.setEnabled(progress.rater_answer_count > 0)
        self.export_button.setEnabled(progress.answer_count > 0)
