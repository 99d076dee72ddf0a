"""The U-Net's shading at other resolutions than its frame's, and on toned photos."""

import cv2
import numpy as np
import pytest

from app.editing.composition import render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.state import EditState, SliderState
from app.faces.face import HEAD_WINDOW
from app.rendering.fields import RegionEdit
from app.rendering.frame_fields import FIELD_LIMITS, HeadFrame, compose_shading, compute_high_pass
from app.rendering.renderer import Renderer
from app.rendering.tone_curve import SAMPLE_SIZE, fit_tone_curve

FRAME_SIZE = 320


@pytest.fixture(scope="module")
def face(model_set, collins_image):
    return model_set.detector.detect_faces(np.asarray(collins_image), quick=True)[0]


def shade_head(face, pixels, tone_strength=1, texture_strength=1, **skin_fields):
    """Shade square `pixels` that cover the head window, all of which is skin."""
    ones = np.ones((FRAME_SIZE, FRAME_SIZE), np.float32)
    frame = HeadFrame(
        skin_gate=ones,
        hair_gate=0 * ones,
        high_pass=compute_high_pass(cv2.resize(pixels, ones.shape, interpolation=cv2.INTER_AREA)),
        skin_chroma=np.zeros(3, np.float32),
    )
    sums = {name: np.float32(skin_fields.get(name, 0)) * ones[None] for name in FIELD_LIMITS}
    shading = compose_shading(
        frame, sums, tone_strength=tone_strength, texture_strength=texture_strength
    )
    edit = RegionEdit(face, {}, {}, [shading])
    to_photo = face.to_photo @ HEAD_WINDOW.create_pixel_transform(len(pixels))
    return Renderer(pixels, np.linalg.inv(to_photo)).apply_shading([edit])[8:-8, 8:-8].astype(int)


def create_stripes(size, period):
    """Return a square of vertical stripes, with values of -1 and 1."""
    return np.tile(np.where(np.arange(size) % period < period / 2, -1, 1), (size, 1))


def convert_to_sepia(gray):
    return np.rint(255 * (gray[..., None] / 255) ** (0.8, 1, 1.35)).astype(np.uint8)


def test_smoothing_keeps_detail_finer_than_the_frame(face):
    pores = 10 * create_stripes(2 * FRAME_SIZE, 2)
    creases = 20 * create_stripes(2 * FRAME_SIZE, 8)
    pixels = np.dstack([128 + pores + creases] * 3).astype(np.uint8)
    result = shade_head(face, pixels, skin_detail=-0.7)[..., 0] - 128
    assert (result * pores[8:-8, 8:-8]).mean() / 10**2 == pytest.approx(1, abs=0.02)
    assert (result * creases[8:-8, 8:-8]).mean() / 20**2 < 0.7


def test_fine_tone_does_not_alias_on_a_small_face(face):
    pixels = np.full((70, 70, 3), 128, np.uint8)
    striped = shade_head(face, pixels, skin_tone=create_stripes(FRAME_SIZE, 4)) - 128
    uniform = shade_head(face, pixels, skin_tone=1) - 128
    assert np.abs(striped).max() < uniform.min() / 10


def test_strengths_separate_creases_from_smooth_tone(face):
    pixels = np.full((FRAME_SIZE, FRAME_SIZE, 3), 128, np.uint8)
    creases = 0.3 * create_stripes(FRAME_SIZE, 4)
    for strengths, expected_tone in (({"tone_strength": 0}, creases), ({"texture_strength": 0}, 1)):
        result = shade_head(face, pixels, skin_tone=1 + creases, **strengths)
        assert np.abs(result - shade_head(face, pixels, skin_tone=expected_tone)).max() <= 1


def test_color_and_neutral_photos_have_no_tone_curve(face, collins_image):
    for image in (collins_image, collins_image.convert("L").convert("RGB")):
        assert fit_tone_curve(face.crop_image(np.asarray(image), HEAD_WINDOW, SAMPLE_SIZE)) is None


@pytest.mark.slow
def test_sepia_photo_stays_on_its_tone_curve(model_set, collins_image, tmp_path):
    pixels = convert_to_sepia(np.asarray(collins_image.convert("L")))
    cv2.imwrite(tmp_path / "sepia.png", pixels[..., ::-1])
    document = open_and_detect_faces(model_set, tmp_path / "sepia.png")
    edited = render_photo(document, EditState({0: {"age": SliderState(30, 70)}})).pixels
    assert cv2.absdiff(edited, pixels).mean() > 1
    assert np.percentile(cv2.absdiff(edited, convert_to_sepia(edited[..., 1])), 99.9) <= 3
