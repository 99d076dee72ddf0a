"""The limit on edited faces, and the memory that a group photo needs."""

import numpy as np
import pytest
from PIL import Image

from app.common.errors import InputError
from app.editing import document as document_module
from app.editing.composition import compose_edits, render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.request import EditRequest
from app.editing.sidecar import read_sidecar
from app.editing.state import EditState
from app.geometry.transforms import create_similarity_transform
from app.models.onnx_model import OnnxModel
from app.rendering.renderer import Renderer
from app.services.stored_edits import store_edit
from tests.support.edits import OLDER_SLIDERS, open_image
from tests.support.memory import measure_array_mib, trace_allocations

pytestmark = pytest.mark.slow

REQUEST = EditRequest(changes={"age": 20})


def test_group_photo_keeps_no_arrays_and_matches_the_preview(model_set, collins_image, tmp_path):
    head = collins_image.crop((150, 10, 310, 250))
    document = open_image(model_set, Image.fromarray(np.hstack([head] * 3)), tmp_path / "a.png")
    assert len(document.faces) == 3
    render_photo(document, EditState({0: OLDER_SLIDERS}))  # loads the networks
    with trace_allocations():
        edit_state = REQUEST.resolve_edit_state(document, "all")
        pixels = render_photo(document, edit_state).pixels
        assert measure_array_mib() < 1
    assert [analyzer.has_fields for analyzer in document.face_analyzers] == [True, False, False]
    renderer = Renderer(document.photo.pixels, create_similarity_transform(1), single_use=True)
    assert np.array_equal(pixels, renderer.render_edits(compose_edits(document, edit_state)))


def test_too_many_faces_are_refused_before_any_rating(model_set, two_face_path, monkeypatch):
    document = open_and_detect_faces(model_set, two_face_path)
    store_edit(document, EditState(dict.fromkeys([0, 1], OLDER_SLIDERS)))
    monkeypatch.setattr(document_module, "MAX_EDITED_FACE_COUNT", 1)
    monkeypatch.setattr(OnnxModel, "__call__", lambda *_, **__: pytest.fail("A network ran"))
    with pytest.raises(InputError, match=r"2 faces.*maximum in one photo is 1"):
        REQUEST.resolve_edit_state(document, "all")
    with pytest.raises(InputError, match="2 faces"):
        read_sidecar(document)
