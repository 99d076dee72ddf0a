"""The memory that the window keeps for the faces of a group photo."""

import pytest

from app.ui.editor import face_analysis_controller

pytestmark = pytest.mark.slow


def test_only_selected_and_edited_faces_keep_their_fields(driver, two_face_path, monkeypatch):
    monkeypatch.setattr(face_analysis_controller, "MAX_RECENT_REGION_COUNT", 1)
    driver.open_paths(two_face_path)
    analyzers = driver.session.document.face_analyzers
    driver.trigger_action("next_face")
    assert [analyzer.has_fields for analyzer in analyzers] == [False, True]
    driver.type_text(driver.cards["age"].target_box, "80")
    driver.trigger_action("next_face")
    assert [analyzer.has_fields for analyzer in analyzers] == [True, True]
