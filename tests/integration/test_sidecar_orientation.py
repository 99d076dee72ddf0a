"""A sidecar of 0.4.0 for a HEIC file that only its EXIF rotates, which then opened sideways."""

import dataclasses

import numpy as np
import pillow_heif
import pytest

from app.editing.document import Document
from app.editing.sidecar import read_sidecar, write_sidecar
from app.editing.state import EditState
from app.imaging.decoding import read_photo
from app.imaging.photo import Photo
from app.rendering.protection_mask import BrushStroke
from app.services.opening import open_with_stored_edit
from tests.support.color_files import FILE_KINDS
from tests.support.edits import OLDER_STATE, open_image


@pytest.mark.parametrize("orientation", range(1, 9))
def test_stroke_stays_on_its_pixel(tmp_path, orientation):
    pixels = np.random.default_rng(0).integers(0, 99, (64, 96, 3), np.uint8)
    pixels[10, 20] = 255
    FILE_KINDS["exif-only.heic"].write(path := tmp_path / "a.heic", pixels, orientation)
    stored_pixels = np.asarray(pillow_heif.open_heif(path))
    [[y, x]] = (np.argwhere(stored_pixels[..., 0] > 128) + 0.5).tolist()
    edit_state = EditState(strokes=(BrushStroke(radius=3, points=((x, y),)),))
    write_sidecar(Document(path=path, photo=Photo(stored_pixels)), edit_state)
    [stroke] = read_sidecar(Document(path=path, photo=read_photo(path))).strokes
    assert stroke.points == ((20.5, 10.5),)


@pytest.mark.slow
def test_face_edit_is_restored(model_set, collins_image, tmp_path):
    pixels = np.asarray(collins_image)[:300, 100:340]
    FILE_KINDS["exif-only.heic"].write(path := tmp_path / "a.heic", pixels, 6)
    sideways_image = pillow_heif.open_heif(path).to_pillow()
    sideways_document = open_image(model_set, sideways_image, tmp_path / "sideways.png")
    write_sidecar(dataclasses.replace(sideways_document, path=path), OLDER_STATE)
    document, edit_state = open_with_stored_edit(model_set, path)
    assert document.photo.pixels.shape == pixels.shape
    assert len(document.faces) == 1
    assert edit_state == OLDER_STATE
