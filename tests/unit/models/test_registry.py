"""Discovery, installation and removal of packs."""

import shutil
from pathlib import Path

import onnx
import pytest

from app.common import paths
from app.common.errors import FileFormatError, InputError, ModelError, NewerFormatError
from app.models import registry
from app.models.onnx_model import OnnxModel
from tests.support.stub_packs import create_format_1_pack, replace_in_manifest


@pytest.fixture
def pack_directory(tmp_path):
    return create_format_1_pack(tmp_path / "pack", "glow")


@pytest.mark.parametrize(
    ("old_text", "new_text", "error_type", "cause"),
    [
        ('"glow"', '"../../elsewhere"', FileFormatError, "attribute.name"),
        ('"glow"', '"glow\\n"', FileFormatError, "attribute.name"),
        ('"format": 1', '"format": 99', NewerFormatError, "format 99"),
    ],
)
def test_install_rejects_invalid_manifest(pack_directory, old_text, new_text, error_type, cause):
    replace_in_manifest(pack_directory, old_text, new_text)
    with pytest.raises(error_type, match=cause):
        registry.install_pack(pack_directory)
    assert not paths.get_packs_directory().exists()


def test_install_rejects_link_to_file_outside_pack(pack_directory, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (pack_directory / "README.md").symlink_to(tmp_path / "private.txt")
    with pytest.raises(InputError, match=r"README\.md"):
        registry.install_pack(pack_directory)


def test_install_rejects_pack_without_required_model(pack_directory):
    (pack_directory / "skin.onnx").unlink()
    with pytest.raises(ModelError, match=r"skin\.onnx"):
        registry.install_pack(pack_directory)


def test_install_rejects_name_of_shipped_search_pack():
    with pytest.raises(InputError, match="'digits'"):
        registry.install_pack(paths.SEARCH_MODEL_DIRECTORY / "digits")


@pytest.mark.parametrize("location", ["private.bin", "../private.bin", "{parent}/private.bin"])
def test_model_cannot_load_weights_from_outside_pack(
    pack_directory, tmp_path, monkeypatch, location
):
    path = pack_directory / "rating.onnx"
    model = onnx.load(path)
    tensor = model.graph.initializer[0]
    (tmp_path / "private.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, location.format(parent=tmp_path))
    tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match=r"rating\.onnx"):
        OnnxModel(path).load_session()


def test_damaged_pack_does_not_replace_installed_pack(pack_directory):
    registry.install_pack(pack_directory)
    (pack_directory / "head.onnx").write_bytes(b"not a model")
    with pytest.raises(ModelError, match=r"head\.onnx"):
        registry.install_pack(pack_directory, overwrite=True)
    assert registry.load_slider_packs()["glow"].generators["head"].load_session().get_inputs()


def test_reinstall_removes_files_of_previous_version(pack_directory):
    (pack_directory / "README.md").write_text("first version")
    registry.install_pack(pack_directory)
    (pack_directory / "README.md").unlink()
    entry = registry.install_pack(pack_directory, overwrite=True)
    assert not (entry.directory / "README.md").exists()
    assert list(paths.get_packs_directory().iterdir()) == [entry.directory]


def test_unusable_installed_pack_is_skipped_and_listed_with_error(pack_directory, caplog):
    entry = registry.install_pack(pack_directory)
    (entry.directory / "manifest.json").write_text('{"format": 99}')
    assert "glow" not in registry.load_slider_packs()
    assert "packs --remove glow" in caplog.text
    assert "update Facedial" in registry.list_packs()[-1].error_message


@pytest.mark.parametrize("damage_file", [Path.unlink, lambda path: path.write_text("{")])
def test_shipped_pack_does_not_replace_damaged_installed_pack(tmp_path, damage_file):
    entry = registry.install_pack(create_format_1_pack(tmp_path / "pack"))
    damage_file(entry.directory / "manifest.json")
    with pytest.raises(ModelError, match=r"'age' is unusable.*manifest\.json"):
        registry.load_slider_packs()
    registry.remove_pack("age")
    assert registry.load_slider_packs()["age"].directory == paths.SHIPPED_MODEL_DIRECTORY / "age"


def test_extra_pack_overrides_installed_which_overrides_shipped(tmp_path):
    directory = create_format_1_pack(tmp_path / "pack")
    assert registry.load_slider_packs()["age"].directory == paths.SHIPPED_MODEL_DIRECTORY / "age"
    entry = registry.install_pack(directory)
    assert registry.load_slider_packs()["age"].directory == entry.directory
    assert registry.load_slider_packs([directory])["age"].directory == directory


def test_search_pack_priority_is_shipped_then_path_then_installed(tmp_path):
    shipped_directory = paths.SEARCH_MODEL_DIRECTORY / "digits"
    installed_directory = paths.get_packs_directory() / "search-shapes"
    for directory in (tmp_path, installed_directory):
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(shipped_directory / "search.json", directory)
    assert registry.resolve_search_pack("Digits", tmp_path) == shipped_directory
    assert registry.resolve_search_pack("shapes", tmp_path) == tmp_path
    assert registry.resolve_search_pack("shapes", tmp_path / "missing") == installed_directory
    assert registry.resolve_search_pack("unknown", tmp_path / "missing") is None


def test_find_packs_in_stops_at_max_depth(tmp_path):
    directory = create_format_1_pack(tmp_path / "runs" / "glow" / "pack")
    assert registry.find_packs_in(directory) == [directory]
    assert registry.find_packs_in(tmp_path / "runs") == [directory]
    with pytest.raises(InputError, match="no model pack"):
        registry.find_packs_in(tmp_path)
