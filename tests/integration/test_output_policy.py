"""No command replaces a file without --overwrite, and none replaces another of its inputs."""

import shutil

import pytest

import facedial
from app.common.paths import get_packs_directory
from tests.support.exports import save_with_location
from tests.support.paths import FIXTURE_DIRECTORY
from tests.support.stub_packs import create_format_1_pack

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command_line", "existing_name"),
    [
        ("edit portrait.png -o out.jpg --by age=9", "out.jpg"),
        ("export portrait.png -o out.jpg", "out.jpg"),
        ("strip portrait.png -o out.jpg --values 20 30", "out.jpg"),
        ("animate portrait.png -o out.webp --values 30 31", "out.webp"),
        ("search export logistic.answers -o out.csv", "out.csv"),
        ("search export logistic.answers -o out.csv", "out-samples.csv"),
    ],
)
def test_existing_output_needs_overwrite(
    run_cli, portrait_path, tmp_path, command_line, existing_name
):
    shutil.copy(FIXTURE_DIRECTORY / "release-0.4.0/studies/logistic.answers", tmp_path)
    existing_path = tmp_path / existing_name
    existing_path.write_bytes(b"earlier")
    result = run_cli(*command_line.split())
    assert result.exit_code == 1
    assert f"{existing_name} exists" in result.stderr
    assert [*tmp_path.glob("out*")] == [existing_path]
    assert existing_path.read_bytes() == b"earlier"
    assert run_cli(*command_line.split(), "--overwrite").exit_code == 0
    assert existing_path.read_bytes() != b"earlier"


@pytest.mark.parametrize(
    "command_line",
    ["edit wall.png --match portrait.png -o portrait.png", "strip portrait.png -o portrait.png"],
)
def test_other_input_is_never_replaced(run_cli, portrait_path, no_face_path, command_line):
    result = run_cli(*command_line.split(), "--overwrite")
    assert result.exit_code == 1
    assert "portrait.png is an input" in result.stderr


def test_python_follows_the_same_rule(portrait_path, no_face_path):
    with pytest.raises(facedial.FacedialError, match="overwrite=True"):
        facedial.edit(portrait_path, no_face_path, by={"age": 9})
    with pytest.raises(facedial.FacedialError, match="is an input"):
        facedial.edit(portrait_path, no_face_path, match=no_face_path, overwrite=True)


def test_in_place_export_leaves_a_photo_without_a_sidecar(run_cli, collins_image, tmp_path):
    path = save_with_location(collins_image, tmp_path / "gps.jpg")
    original = path.read_bytes()
    result = run_cli("export", ".", "-o", ".", "--overwrite")
    assert result == (0, "gps.jpg: no edit, so the file is left as it is\n", "")
    assert path.read_bytes() == original


def test_command_and_python_revert_a_lossy_in_place_save(run_cli, collins_image, tmp_path):
    path = tmp_path / "pages.tif"
    collins_image.save(path, save_all=True, append_images=[collins_image])
    original = path.read_bytes()
    arguments = ["edit", path, "-o", path, "--by=age=20", "--overwrite"]
    assert "--allow-loss" in run_cli(*arguments).stderr
    assert run_cli(*arguments, "--allow-loss").exit_code == 0
    assert path.read_bytes() != original
    assert run_cli("revert", ".", path).exit_code == 0
    assert path.read_bytes() == original
    assert run_cli("revert", path).exit_code == 1

    facedial.edit(path, path, by={"age": 20}, overwrite=True, allow_loss=True)
    assert path.read_bytes() != original
    facedial.revert(path)
    assert path.read_bytes() == original


def test_installed_pack_is_replaced_only_with_overwrite(run_cli, tmp_path):
    directory = create_format_1_pack(tmp_path / "pack", "glow")
    assert run_cli("packs", "--install", directory).exit_code == 0
    (directory / "README.md").write_text("second version")
    installed_path = get_packs_directory() / "glow" / "README.md"
    assert "--overwrite" in run_cli("packs", "--install", directory).stderr
    assert not installed_path.exists()
    assert run_cli("packs", "--install", directory, "--overwrite").exit_code == 0
    assert installed_path.exists()
