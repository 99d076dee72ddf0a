"""`facedial.rate` and `facedial.edit`."""

import json
import re

import numpy as np
import pytest

import facedial
from tests.support.exports import read_pixels
from tests.support.paths import REPOSITORY_ROOT

BLANK_IMAGE = np.zeros((50, 50), np.uint8)


@pytest.mark.slow
def test_path_array_and_command_line_give_the_same_ratings(run_cli, portrait_path, collins_image):
    [face] = facedial.rate(str(portrait_path))
    assert facedial.rate(np.array(collins_image)) == [face]
    [record] = json.loads(run_cli("rate", portrait_path, "--json").stdout)
    expected_ratings = {
        name: {"value": rating.value, "low": rating.low, "high": rating.high}
        for name, rating in face.ratings.items()
    }
    assert record["faces"] == [{"box": [*face.box], "ratings": expected_ratings}]


@pytest.mark.slow
def test_array_gives_the_same_edit_as_its_file(portrait_path, collins_image, tmp_path):
    pixels = np.array(collins_image)
    edited_pixels = facedial.edit(pixels, to={"age": 70}, shape=0.5)
    facedial.edit(portrait_path, tmp_path / "out.png", to={"age": 70}, shape=0.5)
    assert np.array_equal(pixels, collins_image)
    assert not np.array_equal(edited_pixels, pixels)
    assert np.array_equal(edited_pixels, read_pixels(tmp_path / "out.png"))


def test_edit_keeps_the_shape_and_depth_of_a_gray_array(collins_image):
    gray = np.array(collins_image)[..., 1].astype(np.uint16) * 257
    edited_pixels = facedial.edit(gray, by={"age": np.float32(20)})
    assert edited_pixels.shape == gray.shape
    assert edited_pixels.dtype == np.uint16


def test_edit_without_a_change_returns_a_copy(collins_image):
    pixels = np.array(collins_image)
    result = facedial.edit(pixels)
    assert np.array_equal(result, pixels)
    assert not np.shares_memory(result, pixels)


def test_image_without_a_face_has_no_ratings():
    assert facedial.rate(BLANK_IMAGE) == []


@pytest.mark.parametrize(
    ("image", "expected_text"),
    [
        ([[0]], "not list"),
        (np.zeros((9, 9)), "float64"),
        (np.zeros((3, 9, 9), np.uint8), r"\(3, 9, 9\)"),
        ("a\0b.jpg", "image"),
    ],
)
def test_invalid_image_raises_facedial_error(image, expected_text):
    with pytest.raises(facedial.FacedialError, match=expected_text):
        facedial.rate(image)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("by", {"age": "5"}),
        ("by", {"age": float("nan")}),
        ("to", 60),
        ("to", {1: 60}),
        ("start", {"age": None}),
        ("match", 3),
        ("face", 0),
        ("face", "largest"),
        ("shape", "1"),
        ("tone", 2),
        ("texture", np.ones(2)),
        ("quality", 90.5),
        ("quality", 0),
        ("size", "large"),
        ("keep_location", "no"),
        ("overwrite", "no"),
        ("packs", "runs/age"),
        ("packs", [3]),
        ("output", 3),
    ],
    ids=repr,
)
def test_invalid_argument_raises_facedial_error_that_names_it(parameter, value):
    with pytest.raises(facedial.FacedialError, match=rf"\b{parameter}\b"):
        facedial.edit(BLANK_IMAGE, **{parameter: value})


@pytest.mark.slow
@pytest.mark.parametrize("page_name", ["python.md", "search.md"])
def test_first_example_of_a_manual_page_runs(page_name, collins_image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    collins_image.save("portrait.jpg")
    pages = [path.read_text("utf-8") for path in (REPOSITORY_ROOT / "docs").rglob(page_name)]
    example = re.search(r"```python\n(.*?)```", "\n".join(pages), re.DOTALL)[1]
    namespace = {}
    exec(example, namespace)
    assert any(isinstance(value, np.ndarray) and value.any() for value in namespace.values())
