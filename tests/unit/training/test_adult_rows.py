"""The under-18 rule in the rows that an adults-only slider trains on."""

import pytest
from PIL import Image

from tests.support.age_ratings import ADULT_RATING, CHILD_RATING, POSSIBLE_MINOR_RATING
from training.data import slider_dataset
from training.data.datasets import FaceDataset


@pytest.mark.slow
def test_only_faces_classed_as_adults_are_kept(tmp_path, collins_image, monkeypatch):
    ratings_by_width = {
        200: POSSIBLE_MINOR_RATING,
        201: ADULT_RATING,
        202: CHILD_RATING,
    }
    directory = tmp_path / "faces"
    directory.mkdir()
    for width in ratings_by_width:
        collins_image.crop((124, 24, 124 + width, 224)).save(directory / f"{width}.png")
    Image.new("RGB", (64, 64)).save(directory / "no_face.png")
    (directory / "labels.csv").write_text("image\n200.png\n201.png\n202.png\nno_face.png\n")
    monkeypatch.setattr(
        slider_dataset, "predict_rating", lambda _, image, __: ratings_by_width[image.shape[1]]
    )
    mask = slider_dataset.compute_adult_mask(FaceDataset(directory, tmp_path / "cache"))
    assert mask.tolist() == [False, True, False, False]
