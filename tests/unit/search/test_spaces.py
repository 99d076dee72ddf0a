"""The three spaces with the bundled models, and their registry."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from app.common.errors import FacedialError, InputError
from app.editing.composition import render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.state import EditState
from app.models.search_pack import SearchPack
from app.search.core.engine import Search
from app.search.core.space import SpaceSignature
from app.search.spaces import embedding_cache, factory
from app.search.spaces.directory import DirectorySpace
from app.search.spaces.latent import LatentSpace
from app.search.spaces.sliders import SliderSpace
from tests.support.paths import FIXTURE_DIRECTORY
from tests.support.search import PointSpace
from tests.support.studies import answer_study


@pytest.fixture(scope="module")
def digit_pack():
    return factory.load_search_pack("digits", Path(), "pack")


@pytest.fixture(scope="module")
def document(model_set, collins_image, tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "portrait.png"
    collins_image.save(path)
    return open_and_detect_faces(model_set, path)


@pytest.mark.slow
def test_generated_faces_are_detected_and_keep_r_when_z_changes(model_set):
    pack = factory.load_search_pack("faces", Path(), "pack")
    spaces = [LatentSpace(pack, seed) for seed in (0, 1)]
    stimuli = spaces[0].draw_stimuli(10, np.random.default_rng(0))
    images = [[space.show(stimuli[index]) for index in range(10)] for space in spaces]
    assert all(model_set.detector.detect_faces(image) for row in images for image in row)
    assert np.abs(np.diff(np.array(images, float), axis=0)).mean() > 2
    encodings = np.array([[pack.encode_image(image)[0] for image in row] for row in images])
    prior_variance = np.diag(pack.manifest.covariance).mean()
    assert np.square(encodings - stimuli.features.mean).mean() < 0.2 * prior_variance


@pytest.mark.slow
def test_slider_space_shows_the_pixels_that_an_export_has(document):
    space = SliderSpace(document)
    stimulus = Search(space).ask().left
    exported = render_photo(document, EditState({0: space.get_slider_states(stimulus.point)}))
    left, top, right, bottom = space.head_view.box
    expected = exported.pixels[top:bottom, left:right]
    assert np.abs(space.show(stimulus).astype(int) - expected).max() <= 1


def test_slider_space_keeps_age_adult_while_attractiveness_is_searched(document):
    space = SliderSpace(document)
    assert space.dimensions == ("age", "attractiveness")
    assert Search(space).samples[:, 0].min() >= 18


def test_slider_space_never_searches_attractiveness_of_a_minor(document):
    space = SliderSpace(document, start_values={"age": 15, "attractiveness": 3})
    assert space.dimensions == ("age",)
    with pytest.raises(FacedialError, match="adults only"):
        SliderSpace(document, slider_names=["attractiveness"], start_values={"age": 15})


def test_slider_space_adopts_a_stored_signature_only_with_the_same_dimensions(document):
    signature = SpaceSignature(("age",), (2.5,), "stored")
    space = SliderSpace(document, slider_names=["age"], stored_signature=signature)
    assert space.digest == "stored"
    assert space.get_slider_states([20])["age"].target == 50
    assert SliderSpace(document, stored_signature=signature).digest != "stored"


def test_directory_space_encodes_each_image_once_and_reports_unreadable_files(
    digit_pack, stroke_dataset_directory, tmp_path, monkeypatch
):
    directory = shutil.copytree(stroke_dataset_directory, tmp_path / "größer")
    (directory / "broken.jpg").write_text("not an image")
    (directory / "._0.png").write_text("hidden")
    reports = []
    first = DirectorySpace(digit_pack, directory, lambda *report: reports.append(report))
    assert len(first.stimuli) == 150
    assert reports[0] == (0, 151)
    [message] = first.skipped_messages
    assert "broken.jpg" in message

    encode_image = digit_pack.encode_image
    calls = []
    monkeypatch.setattr(
        digit_pack, "encode_image", lambda image: calls.append(image) or encode_image(image)
    )
    Image.open(directory / "1.png").resize((56, 56)).save(directory / "0.png")
    second = DirectorySpace(digit_pack, directory)
    assert len(calls) == 1
    assert second.stimuli[0] != first.stimuli[0]
    assert second.stimuli[5] == first.stimuli[5]


def test_latent_space_finds_the_nearest_real_image(digit_pack, stroke_dataset_directory):
    real_space = DirectorySpace(digit_pack, stroke_dataset_directory)
    space = LatentSpace(digit_pack, real_space=real_space)
    expected = real_space.stimuli[7]
    assert space.find_nearest_real(np.array(expected.point)) == expected
    assert not Search(space).ask().left.picture
    assert Search(LatentSpace(digit_pack, 0, real_space, real_pairs=True)).ask().left.picture


@pytest.mark.parametrize("selector", ["infogain", "random"])
@pytest.mark.parametrize("names", [("0.png", "1.png"), ("0.png", "0.png")])
def test_directory_of_two_images_can_be_searched(
    digit_pack, stroke_dataset_directory, tmp_path, names, selector
):
    for index, name in enumerate(names):
        shutil.copy(stroke_dataset_directory / name, tmp_path / f"{index}.png")
    search = Search(DirectorySpace(digit_pack, tmp_path), selector=selector)
    for _ in range(6):
        pair = search.ask()
        assert {side.picture for side in pair} == {"0.png", "1.png"}
        search.tell("left" if pair.left.picture == "0.png" else "right")
    assert search.guess.picture == "0.png"


def test_directory_space_rejects_too_few_or_too_many_images(
    digit_pack, stroke_dataset_directory, tmp_path, monkeypatch
):
    with pytest.raises(InputError, match="at least two"):
        DirectorySpace(digit_pack, tmp_path)
    monkeypatch.setattr(embedding_cache, "MAX_IMAGE_COUNT", 100)
    with pytest.raises(FacedialError, match=r"\b100\b"):
        DirectorySpace(digit_pack, stroke_dataset_directory)


def test_search_pack_of_format_1_opens_and_an_invalid_or_newer_one_is_rejected(tmp_path):
    text = (FIXTURE_DIRECTORY / "search-pack-format-1/search.json").read_text()
    path = tmp_path / "search.json"
    path.write_text(text)
    assert SearchPack(tmp_path).manifest.covariance == ((2, 0.5), (0.5, 1))
    for old, new, cause in (('"format": 1', '"format": 2', "format"), ("[2, ", "[0, ", "definite")):
        path.write_text(text.replace(old, new))
        with pytest.raises(FacedialError, match=cause):
            SearchPack(tmp_path)


def test_one_registry_entry_adds_a_space_to_studies_and_the_command_line(
    monkeypatch, tmp_path, run_cli
):
    space_type = factory.SpaceType(build=lambda config, context: PointSpace(2))
    monkeypatch.setitem(factory.SPACE_TYPES, "points", space_type)
    study_path = tmp_path / "study.toml"
    study_path.write_text('space = "points"\n[[trials]]\nqueries = 2')
    assert len(answer_study(study_path, "Ana").answers[1].estimate) == 2
    assert run_cli("search", "simulate", "--space", "points", "--trials", 1).exit_code == 0
    assert "points" in run_cli("search", "simulate", "--space", "cats").stderr
