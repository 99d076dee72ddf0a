"""For every kind of file, decoding, editing and saving agree with an independent reader."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from app.editing.composition import render_photo
from app.imaging.decoding import read_photo
from app.services.exporting import export_photo
from tests.support.color_files import FILE_KINDS, STORE_WITH_ORIENTATION, read_as_srgb
from tests.support.edits import OLDER_STATE, open_image

pytestmark = pytest.mark.slow

FACE = np.s_[90:170, 64:134]
ROWS_BELOW_HEAD = np.s_[280:]


@pytest.fixture(scope="module")
def source_pixels(collins_image):
    """Return a portrait below the tone curve's knee, whose right result is the same in HDR."""
    pixels = np.asarray(collins_image.crop((126, 0, 336, 300)))
    return np.rint(pixels * 0.78).astype(np.uint8)


@pytest.fixture(scope="module")
def reference_document(model_set, source_pixels, tmp_path_factory):
    path = tmp_path_factory.mktemp("pixels") / "reference.png"
    return open_image(model_set, Image.fromarray(source_pixels), path)


@pytest.fixture(scope="module")
def expected_pixels(reference_document, source_pixels):
    pixels = render_photo(reference_document, OLDER_STATE).pixels
    assert np.abs(pixels[FACE].astype(int) - source_pixels[FACE]).mean() > 3
    return pixels


@pytest.mark.parametrize(("index", "file_name"), list(enumerate(FILE_KINDS)))
def test_export_matches_source_outside_head_and_reference_edit_inside(
    reference_document, source_pixels, expected_pixels, tmp_path, index, file_name
):
    kind = FILE_KINDS[file_name]
    path = tmp_path / file_name
    kind.write(path, source_pixels, 1 + index % 8 if kind.has_orientation else 1)
    # The reference's analyzers have cached the networks' outputs.
    document = dataclasses.replace(reference_document, photo=read_photo(path))
    output_path = tmp_path / ("out.png" if index % 2 else "out.tif")
    export_photo(document, OLDER_STATE, output_path)

    actual_pixels = read_as_srgb(output_path)
    error = np.abs(actual_pixels - source_pixels)[ROWS_BELOW_HEAD]
    assert error.mean() <= kind.tolerance
    assert error.max() <= 12 * kind.tolerance
    assert np.abs(actual_pixels - expected_pixels)[FACE].mean() <= kind.tolerance + 0.5
    assert kind.notice in document.photo.notice
    assert bool(kind.notice) == bool(document.photo.notice)


@pytest.mark.parametrize(
    "file_name",
    [
        "baseline.jfif",
        "lossless.webp",
        "pq.png",
        "zstd.tif",
        "ycbcr.tif",
        "float.tif",
        "rotated.avif",
        "p3-cicp.heic",
        "exif-only.heic",
    ],
)
def test_every_orientation_decodes_upright(source_pixels, tmp_path, file_name):
    kind = FILE_KINDS[file_name]
    pixels = source_pixels[90:154, 60:140]
    for orientation in STORE_WITH_ORIENTATION:
        kind.write(tmp_path / file_name, pixels, orientation)
        decoded_pixels = read_photo(tmp_path / file_name).srgb
        assert np.abs(decoded_pixels.astype(int) - pixels).mean() <= kind.tolerance, orientation
