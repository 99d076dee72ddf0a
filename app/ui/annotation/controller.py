"""Runs one rater's annotation session off the GUI thread."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, override

from PySide6.QtCore import QObject

from app.annotation.comparisons import SCORES_BY_CHOICE
from app.annotation.pack_rater import PackRater
from app.annotation.session import AnnotationProgress, AnnotationQuestion, AnnotationSession
from app.common.choice import Choice
from app.ui.support.notifier import Notifier
from app.ui.support.question_controller import QuestionController
from app.ui.widgets.choice_view import ChoiceViewModel

# The next question does not depend on the answer, so there is one successor to prefetch.
PREFETCH_KEY = "next"
PAIR_IMAGE_COUNT = 2


@dataclass(frozen=True, kw_only=True)
class AnnotationSettings:
    """The contents of the setup form.

    Attributes:
        directory: The images, and the location of the stored comparisons.
        attribute: The name of the attribute or of the search space.
        rater: The rater's name.
        images_per_question: 2 for pairs, or 3 for triplets.
        pack_directory: A slider pack that selects informative pairs, or None for random pairs.
    """

    directory: Path
    attribute: str
    rater: str
    images_per_question: int
    pack_directory: Path | None


class AnnotationState(NamedTuple):
    """The displayed question, which is None once no question is left."""

    question: AnnotationQuestion | None


class AnnotationViewModel(NamedTuple):
    """Everything that the page displays for one question."""

    question: ChoiceViewModel
    progress: AnnotationProgress
    training_command: str


class AnnotationController(
    QuestionController[AnnotationSession, AnnotationState, AnnotationViewModel]
):
    """Stores each answer, and decodes the next question's images while one is displayed."""

    def __init__(self, parent: QObject, notifier: Notifier) -> None:
        super().__init__(parent, "annotation", notifier)
        self._notifier = notifier

    def start_session(self, settings: AnnotationSettings) -> None:
        """Start or resume the session that `settings` describes."""

        def create_session() -> AnnotationSession:
            rate_image = None
            if settings.pack_directory and settings.images_per_question == PAIR_IMAGE_COUNT:
                rate_image = PackRater(settings.pack_directory)
            session = AnnotationSession(
                settings.directory,
                settings.attribute,
                settings.rater,
                settings.images_per_question,
                rate_image,
            )
            self._notifier.report_status("")
            return session

        self._notifier.report_status("Reading the folder…")
        self._open_session(create_session)

    def merge_files(self, paths: Sequence[Path]) -> None:
        """Add the comparisons of other raters' files, and select a new question."""

        def merge_files(session: AnnotationSession, _state: AnnotationState) -> AnnotationState:
            self._notifier.report_status(f"New answers: {session.merge_files(paths):,}")
            return self._get_current_state(session)

        self._submit_transition(merge_files)

    def export_csv(self, path: Path) -> None:
        """Write the comparisons of all raters to `path`."""

        def report_row_count(row_count: int) -> None:
            self._notifier.report_status(f"Saved {row_count:,} rows in {path.name}")

        if session := self.session:
            self.queue.submit_task(lambda: session.export_csv(path), report_row_count)

    @override
    def _get_current_state(self, session: AnnotationSession) -> AnnotationState:
        return AnnotationState(session.select_question())

    @override
    def _build_view_model(
        self, session: AnnotationSession, state: AnnotationState
    ) -> AnnotationViewModel:
        return AnnotationViewModel(
            question=_build_question(session, state.question),
            progress=session.progress,
            training_command=_format_training_command(session),
        )

    @override
    def _list_prefetch_keys(self, view_model: AnnotationViewModel) -> list[str]:
        return [PREFETCH_KEY] if view_model.question.choices else []

    @override
    def _compute_next_state(
        self, session: AnnotationSession, state: AnnotationState, key: str
    ) -> AnnotationState:
        return AnnotationState(session.select_question(pending=state.question))

    @override
    def _record_answer(
        self,
        session: AnnotationSession,
        state: AnnotationState,
        choice: Choice,
        response_seconds: float,
        prefetch_cache: Mapping[str, AnnotationState],
    ) -> AnnotationState:
        if state.question:
            session.record_answer(state.question, SCORES_BY_CHOICE[choice])
        return prefetch_cache.get(PREFETCH_KEY) or self._get_current_state(session)

    @override
    def _delete_last_answer(
        self, session: AnnotationSession, state: AnnotationState
    ) -> AnnotationState:
        return AnnotationState(session.undo_answer() or session.select_question())


def _build_question(
    session: AnnotationSession, question: AnnotationQuestion | None
) -> ChoiceViewModel:
    if question is None:
        return ChoiceViewModel()
    if session.images_per_question == PAIR_IMAGE_COUNT:
        return ChoiceViewModel(
            heading=f"Which looks more {session.attribute}?",
            pair_images=question.images,
            choices=list(SCORES_BY_CHOICE),
            neutral_text="Tie",
        )
    anchor_image, *pair_images = question.images
    return ChoiceViewModel(
        heading="Which is more like the top one?",
        reference_image=anchor_image,
        pair_images=pair_images,
        choices=list(SCORES_BY_CHOICE),
    )


def _format_training_command(session: AnnotationSession) -> str:
    """Return the command that trains from the session's answers, quoted for this platform."""
    join_arguments = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join_arguments(
        ["python", "-m", "training", str(session.directory), f"--attribute={session.attribute}"]
    )
