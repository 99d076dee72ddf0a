"""Keeps the heatmap over the selected region up to date."""

from enum import Enum
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from app.editing.heatmaps import Heatmap, compute_grad_cam, compute_uncertainty_map
from app.editing.state import EditState
from app.inference.region_analyzer import RegionAnalyzer
from app.ui.editor.controller import EditorController
from app.ui.editor.render_scheduler import EXACT_FRAME_DELAY_MS
from app.ui.support.task_queue import DebounceTimer, TaskQueue


class HeatmapKind(Enum):
    """What a heatmap shows. The value is its caption, with a field for the attribute's title."""

    UNCERTAINTY = "Where the edit would differ across the plausible values of {}"
    GRAD_CAM = "What the rating of {} is based on"


class HeatmapSelection(NamedTuple):
    """A kind of heatmap for one attribute."""

    kind: HeatmapKind
    attribute_name: str


class _HeatmapRequest(NamedTuple):
    selection: HeatmapSelection
    analyzer: RegionAnalyzer
    edit_state: EditState | None  # None for Grad-CAM, which does not depend on the edit.


class HeatmapController(QObject):
    """Computes the selected heatmap in the background, once the sliders have stopped moving.

    Attributes:
        selection: The heatmap to show, or None.
    """

    heatmap_computed = Signal(Heatmap, str)  # With its caption.
    heatmap_cleared = Signal()
    selection_changed = Signal()

    def __init__(self, controller: EditorController) -> None:
        super().__init__(controller)
        self.selection: HeatmapSelection | None = None
        self._session = controller.session
        self._last_request: _HeatmapRequest | None = None
        self._heatmap_queue = TaskQueue(self, "heatmap", controller.notifier)
        self._update_timer = DebounceTimer(self, EXACT_FRAME_DELAY_MS, self._update_heatmap)
        self._heatmap_queue.task_failed.connect(self._clear_selection)
        controller.document_opened.connect(self._clear_selection)
        for signal in (
            controller.faces_changed,
            controller.selection_changed,
            controller.ratings_changed,
            controller.edit_changed,
        ):
            signal.connect(self._schedule_update)

    def toggle_heatmap(self, selection: HeatmapSelection) -> None:
        """Show `selection` in place of any other heatmap, or hide it if it is shown."""
        self.selection = None if selection == self.selection else selection
        self.selection_changed.emit()
        self._update_heatmap()

    def _clear_selection(self) -> None:
        if self.selection:
            self.toggle_heatmap(self.selection)

    def _schedule_update(self) -> None:
        if self.selection:
            self._update_timer.start()

    def _update_heatmap(self) -> None:
        selection = self.selection
        analyzer = self._session.analyzer
        if (
            selection is None
            or analyzer is None
            or selection.attribute_name not in self._session.unlocked_slider_names
        ):
            self._last_request = None
            self.heatmap_cleared.emit()
            return
        kind, name = selection
        region_id = self._session.selected_region_id
        edit_state = self._session.edit_state if kind is HeatmapKind.UNCERTAINTY else None
        request = _HeatmapRequest(selection, analyzer, edit_state)
        if request == self._last_request:
            return
        self._last_request = request

        def compute_heatmap() -> Heatmap:
            if edit_state is None:
                return compute_grad_cam(analyzer, name)
            return compute_uncertainty_map(analyzer, region_id, name, edit_state)

        def publish_heatmap(heatmap: Heatmap) -> None:
            if request == self._last_request:
                title = analyzer.packs[name].attribute.title
                self.heatmap_computed.emit(heatmap, kind.value.format(title.lower()))

        self._heatmap_queue.replace_task(compute_heatmap, publish_heatmap, kind=Heatmap)
