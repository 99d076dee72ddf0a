"""Using stored slider packs of every format, and installed packs."""

import json
import shutil

import msgspec
import numpy as np
import pytest

from app.common.choice import Choice
from app.common.errors import FacedialError, ModelError
from app.editing.composition import render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.heatmaps import compute_grad_cam
from app.editing.state import EditState, SliderState
from app.geometry.transforms import transform_points
from app.inference.model_set import ModelSet
from app.models.registry import install_pack, remove_pack
from app.search.studies.config import StudyConfig
from app.search.studies.experiment import Experiment, open_experiment, resume_user_search
from app.search.studies.session import StudySession
from tests.support.paths import FIXTURE_DIRECTORY
from tests.support.stub_packs import (
    create_format_1_pack,
    write_constant_model,
    write_constant_rating_model,
)

pytestmark = pytest.mark.slow


def test_format_1_pack_rates_and_edits_its_original_skin_window(tmp_path, portrait_path):
    model_set = ModelSet([create_format_1_pack(tmp_path / "pack")])
    document = open_and_detect_faces(model_set, portrait_path)
    [analyzer] = document.face_analyzers
    assert analyzer.get_rating("age").value == 30

    pixels = render_photo(document, EditState({0: {"age": SliderState(30, 100)}})).pixels
    changed_points = np.argwhere((pixels != document.photo.pixels).any(axis=2))[:, ::-1] + 0.5
    face_points = transform_points(np.linalg.inv(analyzer.region.to_photo), changed_points)
    assert face_points.min(axis=0) == pytest.approx((-0.8125, -0.6875), abs=0.02)
    assert face_points.max(axis=0) == pytest.approx((0.8125, 0.9375), abs=0.02)
    with pytest.raises(ModelError, match="age pack"):
        compute_grad_cam(analyzer, "age")


def test_format_3_pack_is_calibrated_per_face_except_for_hair(tmp_path, portrait_path):
    directory = shutil.copytree(FIXTURE_DIRECTORY / "pack-format-3", tmp_path / "pack")
    write_constant_rating_model(directory / "rating.onnx")
    write_constant_model(
        directory / "head.onnx",
        {"image": (3, 160, 160), "guides": (8, 160, 160), "tone": (3,)},
        fields=((2, 5, 160, 160), 0.03),
        hair=((2, 3, 160, 160), 0.01),
    )
    [analyzer] = open_and_detect_faces(ModelSet([directory]), portrait_path).face_analyzers
    upward_fields, downward_fields = analyzer.get_fields("age")["head"][..., 0, 0]
    # The constant rating does not respond to the trial edit, which doubles the upward gain.
    assert upward_fields == pytest.approx([1.2 * 0.02 + 0.01] * 3 + [1.2 * 0.03] * 2)
    assert downward_fields == pytest.approx([0.5 * 0.02 + 0.01] * 3 + [0.5 * 0.03] * 2)


def test_command_line_installs_uses_and_removes_pack(tmp_path, run_cli, portrait_path):
    directory = create_format_1_pack(tmp_path / "pack", "glow")
    assert "Installed glow" in run_cli("packs", "--install", directory.parent).stdout
    shutil.rmtree(directory)
    [record] = json.loads(run_cli("rate", portrait_path, "--json").stdout)
    assert "glow" in record["faces"][0]["ratings"]
    result = run_cli("packs", "--remove", "glow")
    assert result.exit_code == 0
    assert "glow" not in result.stdout
    for name in ("../packs", "age"):
        result = run_cli("packs", "--remove", name)
        assert result.exit_code == 1
        assert repr(name) in result.stderr


def test_user_search_resumes_after_pack_change_but_study_does_not(portrait_path, tmp_path):
    install_pack(create_format_1_pack(tmp_path / "pack"))
    settings = {
        "space": "photo",
        "photo": str(portrait_path),
        "sliders": ["age"],
        "trials": [{"queries": 9}],
    }
    path = tmp_path / "user.answers"
    session = StudySession(Experiment(msgspec.convert(settings, StudyConfig), path), "user")
    for _ in range(3):
        session.record_answer(Choice.LEFT, 1)
    expected_units = session.experiment.space.units
    remove_pack("age")

    with pytest.raises(FacedialError, match="models"):
        open_experiment(path)
    resumed_session = StudySession(resume_user_search(path), "user")
    assert resumed_session.answers == session.answers
    assert resumed_session.experiment.space.units == expected_units
    resumed_session.record_answer(Choice.RIGHT, 1)
    assert len(resumed_session.answers) == 4
