"""Face detection, marking and region geometry."""

import numpy as np
import pytest
from PIL import Image

from app.common.errors import InputError
from app.editing.detection import add_face_at, detect_faces, open_and_detect_faces
from app.faces.face import HEAD_WINDOW, Face, FaceLocation, FullImageRegion
from app.geometry.transforms import transform_points


def test_detection_can_be_canceled(model_set, collins_image):
    image = np.asarray(collins_image)
    assert model_set.detector.detect_faces(image)
    assert not model_set.detector.detect_faces(image, is_canceled=lambda: True)


@pytest.mark.slow
def test_small_face_in_large_photo_is_detected_or_marked(
    model_set, collins_image, hopper_image, tmp_path
):
    image = Image.new("RGB", (4200, 2400), "gray")
    image.paste(hopper_image.resize((2048, 2400)))
    image.paste(collins_image.resize((280, 280)), (3500, 900))
    image.save(path := tmp_path / "wide.jpg", quality=95)
    quick = open_and_detect_faces(model_set, path, quick=True)
    complete = open_and_detect_faces(model_set, path)
    assert len(quick.faces) == 1
    assert len(complete.faces) == 2
    assert quick.faces[0].box == complete.faces[0].box

    marked, index = add_face_at(model_set, quick, FaceLocation(3626, 962, 60))
    assert marked.faces[index].box == pytest.approx(complete.faces[1].box, abs=3)
    assert marked.get_analyzer(0) is quick.get_analyzer(0)
    assert len(detect_faces(model_set, marked).faces) == 2
    with pytest.raises(InputError, match="No face fits"):
        add_face_at(model_set, quick, FaceLocation(2500, 700, 100))


def test_head_window_of_full_image_is_smallest_enclosing_square():
    region = FullImageRegion.from_image(np.zeros((40, 100, 3)))
    to_photo = region.to_photo @ HEAD_WINDOW.create_pixel_transform(1)
    corners = transform_points(to_photo, np.array([[0, 0], [1, 1]]))
    assert corners.ravel() == pytest.approx([0, -30, 100, 70])
    assert region.get_box((40, 100, 3)) == (0, 0, 100, 40)


def test_face_box_is_clipped_to_image():
    face = Face(np.array([[-10.0, 5, 0], [30, 80, 0]]))
    assert face.get_box((50, 100, 3)) == (0, 5, 31, 45)


@pytest.mark.slow
def test_upside_down_face_gets_the_mesh_of_the_upright_one(model_set, collins_image, hopper_image):
    for image in map(np.asarray, (collins_image, hopper_image)):
        [upright_face] = model_set.detector.detect_faces(image, quick=True)
        [face] = model_set.detector.detect_faces(image[::-1, ::-1].copy(), quick=True)
        expected_points = image.shape[1::-1] - upright_face.mesh[:, :2]
        assert np.abs(face.mesh[:, :2] - expected_points).mean() < 0.03 * face.eye_distance
