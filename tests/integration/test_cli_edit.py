"""`facedial edit` and `facedial export`."""

import errno
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from app.common.paths import SHIPPED_MODEL_DIRECTORY
from app.editing.composition import render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.sliders import get_initial_slider_state
from app.editing.state import EditState, SliderState
from app.services.stored_edits import store_edit
from tests.support.exports import compute_changed_mask, read_pixels
from tests.support.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

EXIT_DURING_SAVE_SCRIPT = """
import os, sys
from app.__main__ import main
os.fsync = lambda _: os._exit(9)
main(sys.argv[1:])
"""


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.png"


@pytest.fixture
def photo_directory(tmp_path, collins_image):
    """Return a directory with two photos of one stem, a truncated photo and a hidden file."""
    directory = tmp_path / "shoot"
    directory.mkdir()
    for name in ("a.JPG", "a.png", "b.jpg"):
        collins_image.save(directory / name)
    (directory / "._a.jpg").write_text("resource fork")
    (directory / "b.jpg").write_bytes((directory / "b.jpg").read_bytes()[:9000])
    return directory


def assert_one_line_failure(result, expected_text, expected_exit_code=1):
    assert result.exit_code == expected_exit_code
    assert re.search(expected_text, result.stderr)
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("face_option", "changes_left", "changes_right"),
    [("", False, True), ("--face 2", True, False), ("--face all", True, True)],
)
def test_edit_changes_the_selected_faces(
    run_cli, two_face_path, output_path, face_option, changes_left, changes_right
):
    result = run_cli("edit", two_face_path, "-o", output_path, "--by=age=-9", *face_option.split())
    assert result.exit_code == 0
    mask = compute_changed_mask(two_face_path, output_path)
    assert mask[:, :512].any() == changes_left
    assert mask[:, 512:].any() == changes_right


def test_to_and_by_agree_from_a_corrected_start(run_cli, portrait_path, tmp_path):
    run_cli("edit", portrait_path, "-o", tmp_path / "to.png", "--from=age=34", "--to=age=60")
    run_cli("edit", portrait_path, "-o", tmp_path / "by.png", "--from=age=34", "--by=age=26")
    assert compute_changed_mask(portrait_path, tmp_path / "to.png").any()
    assert not compute_changed_mask(tmp_path / "to.png", tmp_path / "by.png").any()


@pytest.mark.parametrize("option", ["--by=age=0", "--from=age=25"])
def test_request_without_a_change_saves_the_same_pixels(
    run_cli, portrait_path, output_path, option
):
    result = run_cli("edit", portrait_path, "-o", output_path, option)
    assert result.stdout == f"{output_path}: face 1, unchanged\n"
    assert not compute_changed_mask(portrait_path, output_path).any()


def test_rendering_at_zero_strength_saves_the_same_pixels(run_cli, portrait_path, output_path):
    strengths = ["--shape=0", "--tone=0", "--texture=0"]
    result = run_cli("edit", portrait_path, "-o", output_path, "--to=age=70", *strengths)
    assert "to 70" in result.stdout
    assert not compute_changed_mask(portrait_path, output_path).any()


def test_batch_continues_after_a_failure_and_numbers_equal_names(
    run_cli, portrait_path, no_face_path, tmp_path
):
    (tmp_path / "more").mkdir()
    copy_path = shutil.copy(portrait_path, tmp_path / "more")
    directory = tmp_path / "out"
    result = run_cli("edit", portrait_path, no_face_path, copy_path, "-o", directory, "--to=age=60")
    assert_one_line_failure(result, r"No face .*wall\.png")
    assert sorted(path.name for path in directory.iterdir()) == ["portrait-2.png", "portrait.png"]


@pytest.mark.parametrize(
    ("options", "expected_exit_code", "expected_text"),
    [
        ("--to age=150", 1, "150"),
        ("--by age=-90", 1, "range"),
        ("--from attractiveness=0", 1, "(?i)attractiveness.*range"),
        ("--to age=nan", 2, "NAME=NUMBER"),
        ("--to height=2", 1, "'height'"),
        ("--to age=50 --by age=5", 1, "age.*both"),
        ("--to age=50 --to age=60", 1, "both 50 and 60"),
        ("--to age=50 --face 2", 1, "face 2"),
        ("--to age=12 --by attractiveness=0.5", 1, "edited to look under 18"),
        ("--from age=16 --to age=30 --by attractiveness=0.5", 1, "taken to be under 18"),
    ],
)
def test_invalid_request_prints_one_line_and_writes_nothing(
    run_cli, portrait_path, output_path, options, expected_exit_code, expected_text
):
    result = run_cli("edit", portrait_path, "-o", output_path, *options.split())
    assert_one_line_failure(result, expected_text, expected_exit_code)
    assert not output_path.exists()


@pytest.mark.parametrize(
    ("option", "parameter"),
    [
        ("--name ../{name}", "pattern"),
        ("--name {date}", "pattern"),
        ("--quality 0", "quality"),
        ("--size 0", "size"),
        ("--tone nan", "tone"),
    ],
)
def test_invalid_option_creates_no_directory(run_cli, photo_directory, tmp_path, option, parameter):
    result = run_cli("edit", photo_directory, "-o", tmp_path / "out", *option.split())
    assert_one_line_failure(result, parameter)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("file_name", ["manifest.json", "rating.onnx", "skin.onnx"])
def test_damaged_pack_file_is_named(run_cli, portrait_path, output_path, tmp_path, file_name):
    pack = shutil.copytree(SHIPPED_MODEL_DIRECTORY / "age", tmp_path / "pack")
    (pack / file_name).write_bytes((pack / file_name).read_bytes()[:200])
    result = run_cli("edit", portrait_path, "-o", output_path, "--to=age=70", "--pack", pack)
    assert_one_line_failure(result, re.escape(str(pack / file_name)))


def test_model_that_contradicts_its_manifest_is_refused(
    run_cli, portrait_path, output_path, tmp_path
):
    pack = shutil.copytree(SHIPPED_MODEL_DIRECTORY / "age", tmp_path / "pack")
    shutil.copy(SHIPPED_MODEL_DIRECTORY / "attractiveness" / "head.onnx", pack)
    result = run_cli("edit", portrait_path, "-o", output_path, "--to=age=70", "--pack", pack)
    assert_one_line_failure(result, r"head\.onnx.*manifest")


def test_input_is_replaced_only_with_overwrite(run_cli, portrait_path):
    original = portrait_path.read_bytes()
    link_path = portrait_path.with_name("link.png")
    link_path.symlink_to(portrait_path)
    for output in (portrait_path, portrait_path.parent, link_path):
        result = run_cli("edit", portrait_path, "-o", output, "--to=age=70")
        assert_one_line_failure(result, "--overwrite")
        assert portrait_path.read_bytes() == original
    result = run_cli("edit", portrait_path, "-o", portrait_path, "--to=age=70", "--overwrite")
    assert result.exit_code == 0
    assert portrait_path.read_bytes() != original


def test_file_in_the_output_directory_is_replaced_only_with_overwrite(
    run_cli, no_face_path, tmp_path
):
    existing_path = tmp_path / "out" / no_face_path.name
    existing_path.parent.mkdir()
    existing_path.write_text("earlier")
    arguments = ["export", no_face_path, "-o", existing_path.parent]
    assert_one_line_failure(run_cli(*arguments), "--overwrite")
    assert existing_path.read_text() == "earlier"
    assert run_cli(*arguments, "--overwrite").exit_code == 0
    assert np.array_equal(read_pixels(existing_path), read_pixels(no_face_path))


def test_batch_applies_pattern_format_size_and_quality(run_cli, photo_directory, tmp_path):
    options = ["--by=age=9", "--name={name} web", "--format=JPG", "--size=200"]
    byte_counts = []
    for quality in (40, 95):
        directory = tmp_path / f"q{quality}"
        result = run_cli("edit", photo_directory, "-o", directory, "--quality", quality, *options)
        assert_one_line_failure(result, r"b\.jpg")
        assert sorted(path.name for path in directory.iterdir()) == ["a web-2.jpg", "a web.jpg"]
        assert Image.open(directory / "a web.jpg").size == (200, 200)
        byte_counts.append((directory / "a web.jpg").stat().st_size)
    assert byte_counts[0] < byte_counts[1] / 2


def test_export_applies_a_sidecar_once(run_cli, model_set, portrait_path, no_face_path, tmp_path):
    document = open_and_detect_faces(model_set, portrait_path)
    edit_state = EditState({0: {"age": SliderState(30, 60)}})
    store_edit(document, edit_state)
    assert run_cli("export", portrait_path, no_face_path, "-o", tmp_path / "out").exit_code == 0
    assert np.array_equal(read_pixels(tmp_path / "out/wall.png"), read_pixels(no_face_path))
    for _ in range(2):
        assert run_cli("export", portrait_path, "-o", portrait_path, "--overwrite").exit_code == 0
    for path in (portrait_path, tmp_path / "out/portrait.png"):
        assert np.array_equal(read_pixels(path), render_photo(document, edit_state).pixels)


def test_match_uses_the_reference_faces_ratings(
    run_cli, model_set, portrait_path, output_path, hopper_image, tmp_path
):
    reference_path = tmp_path / "reference.png"
    hopper_image.save(reference_path)
    analyzer = open_and_detect_faces(model_set, reference_path).get_analyzer(0)
    expected_age = get_initial_slider_state(analyzer, "age").start
    options = ["--match", reference_path, "--by=attractiveness=0"]
    result = run_cli("edit", portrait_path, "-o", output_path, *options)
    assert re.search(rf"face 1, age \d+ to {expected_age:.0f}[,\n]", result.stdout)
    assert "attractiveness" not in result.stdout


def test_full_disk_leaves_the_earlier_export(run_cli, portrait_path, output_path, monkeypatch):
    shutil.copy(portrait_path, output_path)

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = run_cli("edit", portrait_path, "-o", output_path, "--by=age=20", "--overwrite")
    assert_one_line_failure(result, r"out\.png: No space left on device")
    assert result.stdout == ""
    assert sorted(output_path.parent.iterdir()) == [output_path, portrait_path]
    assert output_path.read_bytes() == portrait_path.read_bytes()


def test_process_exit_during_a_save_leaves_the_earlier_export(
    portrait_path, output_path, subprocess_environment
):
    shutil.copy(portrait_path, output_path)
    arguments = ["edit", portrait_path, "-o", output_path, "--by=age=20", "--overwrite"]
    command = [sys.executable, "-c", EXIT_DURING_SAVE_SCRIPT, *arguments]
    assert subprocess.run(command, cwd=REPOSITORY_ROOT, env=subprocess_environment).returncode == 9
    assert output_path.read_bytes() == portrait_path.read_bytes()
