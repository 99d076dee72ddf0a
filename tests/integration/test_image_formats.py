"""Editing one portrait in every format, bit depth, color profile and orientation."""

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from app.editing.detection import open_and_detect_faces
from app.editing.state import EditState, SliderState
from app.imaging.decoding import read_photo
from app.services.exporting import export_photo
from tests.support.image_files import (
    WRITERS,
    write_bayer_dng,
    write_with_orientation,
    write_with_vips,
)

pytestmark = pytest.mark.slow

AGE_EDIT = EditState({0: {"age": SliderState(35, 70)}})
ROWS_BELOW_HEAD = np.s_[300:]


@pytest.fixture(scope="module")
def upright_image(collins_image):
    return collins_image.crop((61, 0, 400, 300))


@pytest.fixture(scope="module")
def reference_document(model_set, upright_image, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "reference.png"
    upright_image.save(path)
    return open_and_detect_faces(model_set, path)


@pytest.fixture(scope="module")
def reference_difference(reference_document):
    return compute_edit_difference(reference_document, reference_document.path.with_suffix(".tif"))


def compute_edit_difference(document, output_path):
    export_photo(document, AGE_EDIT, output_path)
    return read_photo(output_path).srgb.astype(int) - document.photo.srgb


def get_only_age(document):
    [analyzer] = document.face_analyzers
    return analyzer.get_rating("age").value


@pytest.mark.parametrize("file_name", WRITERS)
def test_every_format_gives_same_face_rating_and_edit(
    model_set, upright_image, reference_document, reference_difference, tmp_path, file_name
):
    path = tmp_path / file_name
    WRITERS[file_name](upright_image, path)
    document = open_and_detect_faces(model_set, path)
    assert get_only_age(document) == pytest.approx(get_only_age(reference_document), abs=2)
    assert document.faces[0].box == pytest.approx(reference_document.faces[0].box, abs=3)
    max_color_error = 9 if "cmyk" in file_name else 2.5
    assert np.abs(document.photo.srgb.astype(int) - upright_image).mean() < max_color_error
    difference = compute_edit_difference(document, tmp_path / "out.tif")
    edit_error = np.abs(difference - reference_difference).mean()
    assert edit_error < 0.4 * np.abs(reference_difference).mean()


def test_export_applies_orientation_once(model_set, collins_image, tmp_path):
    path = tmp_path / "phone.jpg"
    write_with_orientation(collins_image, path, 6)
    export_photo(open_and_detect_faces(model_set, path), EditState(), tmp_path / "out.jpg")
    assert np.abs(read_photo(tmp_path / "out.jpg").pixels.astype(int) - collins_image).mean() < 3


def test_raw_file_is_developed_and_exported_as_16_bit_tiff(
    model_set, upright_image, reference_document, tmp_path, run_cli
):
    path = tmp_path / "shot.DNG"
    write_bayer_dng(upright_image, path)
    age = get_only_age(open_and_detect_faces(model_set, path))
    assert age == pytest.approx(get_only_age(reference_document), abs=2)
    # LibRaw chooses its own exposure, so only the correlation is comparable.
    developed_pixels = read_photo(path, upright_image.width).srgb
    assert np.corrcoef(developed_pixels.ravel(), np.ravel(upright_image))[0, 1] > 0.98

    assert run_cli("edit", path, "-o", f"{tmp_path}/out/", "--by", "age=20").exit_code == 0
    output_path = tmp_path / "out/shot.tif"
    assert read_photo(output_path).pixels.dtype == np.uint16
    with Image.open(output_path) as image:
        assert image.getexif()[ExifTags.Base.Copyright] == "Public domain"


def test_16_bit_tiff_is_edited_with_16_bit_precision(model_set, collins_image, tmp_path):
    path = tmp_path / "16-bit.tif"
    low_bytes = np.random.default_rng(0).integers(0, 256, (512, 512, 3))
    before = (np.asarray(collins_image, int) * 256 + low_bytes).astype(np.uint16)
    tifffile.imwrite(path, before)
    export_photo(open_and_detect_faces(model_set, path), AGE_EDIT, path, overwrite=True)
    after = tifffile.imread(path)
    assert np.array_equal(after[ROWS_BELOW_HEAD], before[ROWS_BELOW_HEAD])
    face_difference = (after.astype(int) - before)[90:170, 190:260]
    assert (face_difference % 257 != 0).mean() > 0.9


def test_wide_gamut_edit_matches_srgb_edit(model_set, collins_image, portrait_path, tmp_path):
    path = tmp_path / "p3.tif"
    write_with_vips(collins_image, path, "p3", 16)
    export_photo(open_and_detect_faces(model_set, path), AGE_EDIT, tmp_path / "p3-out.tif")
    export_photo(open_and_detect_faces(model_set, portrait_path), AGE_EDIT, tmp_path / "srgb.png")
    before = read_photo(path)
    after = read_photo(tmp_path / "p3-out.tif")
    assert after.profile == before.profile
    assert np.array_equal(after.pixels[ROWS_BELOW_HEAD], before.pixels[ROWS_BELOW_HEAD])
    expected_pixels = read_photo(tmp_path / "srgb.png").pixels
    assert np.abs(after.srgb.astype(int) - expected_pixels)[50:200, 150:300].mean() < 1


def test_cmyk_is_preserved_where_format_supports_it(model_set, collins_image, tmp_path):
    path = tmp_path / "press.tif"
    write_with_vips(collins_image, path, "cmyk")
    document = open_and_detect_faces(model_set, path)
    for file_name in ("out.tif", "out.jpg", "out.png"):
        export_photo(document, AGE_EDIT, tmp_path / file_name)
    with (
        Image.open(path) as original,
        Image.open(tmp_path / "out.tif") as tiff,
        Image.open(tmp_path / "out.jpg") as jpeg,
        Image.open(tmp_path / "out.png") as png,
    ):
        assert tiff.mode == "CMYK"
        assert jpeg.mode == "CMYK"
        assert png.mode == "RGB"
        assert tiff.info["icc_profile"] == original.info["icc_profile"]
        assert np.array_equal(
            np.asarray(tiff)[ROWS_BELOW_HEAD], np.asarray(original)[ROWS_BELOW_HEAD]
        )
        assert np.abs(np.asarray(jpeg, int) - tiff).mean() < 3


def test_edit_leaves_alpha_unchanged(model_set, collins_image, tmp_path):
    path = tmp_path / "alpha.png"
    image = collins_image.copy()
    image.putalpha(200)
    image.save(path)
    export_photo(open_and_detect_faces(model_set, path), AGE_EDIT, tmp_path / "out.png")
    pixels = read_photo(tmp_path / "out.png").pixels
    assert (pixels[..., 3] == 200).all()
    assert (pixels[..., :3] != collins_image).any()


@pytest.mark.parametrize(("mode", "expected_mode"), [("P", "RGB"), ("L", "L"), ("LA", "LA")])
def test_palette_and_gray_photos_are_edited(
    model_set, collins_image, tmp_path, mode, expected_mode
):
    path = tmp_path / "in.png"
    image = collins_image.quantize() if mode == "P" else collins_image.convert(mode)
    image.save(path)
    document = open_and_detect_faces(model_set, path)
    assert compute_edit_difference(document, tmp_path / "out.png").any()
    with Image.open(tmp_path / "out.png") as output_image:
        assert output_image.mode == expected_mode


def test_wrong_suffix_is_reported_on_standard_error(portrait_path, tmp_path, run_cli):
    path = portrait_path.rename(tmp_path / "a.jpg")
    result = run_cli("rate", path)
    assert result.exit_code == 0
    assert result.stderr == f"{path} is named as JPEG, but is PNG\n"
