"""The editor's selected face, as the Search page receives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.editing.document import Document


@dataclass(frozen=True, kw_only=True)
class FaceSelection:
    """A face whose sliders can be searched.

    Attributes:
        document: The open photo.
        face_index: The zero-based index of the face in `document`.
        start_values: The face's unedited value for each attribute, in the attribute's units.
        slider_names: The sliders that are unlocked for this face.
        pack_directories: The slider packs that were given with `--pack`.
    """

    document: Document
    face_index: int
    start_values: Mapping[str, float]
    slider_names: Sequence[str]
    pack_directories: Sequence[Path]

    def get_study_keys(self) -> dict[str, Any]:
        """Return the keys of a study file that describe this face."""
        return {
            "photo": str(self.document.path.absolute()),
            "spot": self.document.get_face_location(self.face_index),
            "from": dict(self.start_values),
            "sliders": list(self.slider_names),
            "slider_packs": [str(directory.absolute()) for directory in self.pack_directories],
        }
