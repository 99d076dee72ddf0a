"""`facedial rate`."""

import json

import pytest
from PIL import Image


@pytest.mark.slow
def test_json_lists_the_largest_face_first(run_cli, two_face_path):
    result = run_cli("rate", two_face_path, "--json")
    assert result.exit_code == 0
    [record] = json.loads(result.stdout)
    assert record["file"] == str(two_face_path)
    hopper, collins = record["faces"]
    assert collins["box"][0] < 512 < hopper["box"][0]
    assert hopper["ratings"]["age"]["value"] > collins["ratings"]["age"]["value"] + 10
    for rating in collins["ratings"].values():
        assert rating["low"] < rating["value"] < rating["high"]


@pytest.mark.slow
def test_text_names_the_raters_behind_attractiveness(run_cli, portrait_path):
    assert "one group of 60 raters" in run_cli("rate", portrait_path).stdout


@pytest.mark.parametrize("content", [None, b"", b"not an image"])
def test_unreadable_file_prints_one_line(run_cli, tmp_path, content):
    path = tmp_path / "bad.jpg"
    if content is not None:
        path.write_bytes(content)
    result = run_cli("rate", path)
    assert result.exit_code == 1
    assert result.stderr.startswith(f"Cannot open {path}")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("size", [(1, 1), (9000, 2)])
def test_degenerate_image_has_no_face(run_cli, tmp_path, size):
    path = tmp_path / "thin.png"
    Image.new("RGB", size).save(path)
    result = run_cli("rate", path, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout) == [{"file": str(path), "faces": []}]
