"""Shows the faces that a copied edit will change, and lets the user exclude any of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from app.common.arrays import UInt8Image
from app.services.edit_transfer import TransferPreview
from app.ui.support.qimage import wrap_as_qimage

ICON_SIZE = 96  # logical pixels
THUMBNAIL_SIZE = 2 * ICON_SIZE  # for high-density screens


def create_face_icon(thumbnail: UInt8Image) -> QIcon:
    """Return an icon of the sRGB `thumbnail` that is not tinted when it is selected."""
    pixmap = QPixmap.fromImage(wrap_as_qimage(thumbnail))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


class TransferDialog(QDialog):
    """A grid with a check box and a face crop for each of `previews`, by photo."""

    def __init__(
        self, parent: QWidget, previews: Mapping[Path, TransferPreview], photo_count: int
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Copy the Edit")
        self._paths = [*previews]
        self.face_list = QListWidget()
        self.face_list.setAccessibleName("Faces to change")
        self.face_list.setViewMode(QListWidget.ViewMode.IconMode)
        self.face_list.setMovement(QListWidget.Movement.Static)
        self.face_list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.face_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.face_list.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
        cell_size = QSize(ICON_SIZE + 56, ICON_SIZE + 2 * self.fontMetrics().height() + 16)
        self.face_list.setGridSize(cell_size)
        for path, preview in previews.items():
            text = f"{path.name}\nhas an edit" if preview.has_sidecar else path.name
            item = QListWidgetItem(create_face_icon(preview.thumbnail), text, self.face_list)
            item.setSizeHint(cell_size - QSize(4, 4))
            item.setCheckState(Qt.CheckState.Checked)
        self.summary_label = QLabel(
            f"The edit applies to {len(previews)} of {photo_count} photos, and replaces the "
            "sliders of these faces. Uncheck any face that must stay as it is.",
            wordWrap=True,
        )
        standard_button = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard_button.Ok | standard_button.Cancel)
        buttons.button(standard_button.Ok).setText("Copy")
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (self.summary_label, self.face_list, buttons):
            layout.addWidget(widget)
        self.resize(5 * cell_size.width() + 60, 3 * cell_size.height() + 110)

    @property
    def checked_paths(self) -> Sequence[Path]:
        """The photos that the user has left checked."""
        return [
            path
            for row, path in enumerate(self._paths)
            if self.face_list.item(row).checkState() == Qt.CheckState.Checked
        ]
