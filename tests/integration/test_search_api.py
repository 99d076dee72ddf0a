"""The documented names of `facedial.search`, and its errors."""

import numpy as np
import pytest

from facedial import FacedialError
from facedial.search import Search, SpaceChoice, Stimulus


@pytest.fixture(scope="module")
def space():
    return SpaceChoice(space="digits").open()


def test_documented_example_finds_a_bolder_digit(space):
    search = Search(space, seed=0)
    initial_intensity = space.show(search.guess).sum()
    for _ in range(20):
        left, right = search.ask()
        left_intensity, right_intensity = (space.show(side).sum() for side in (left, right))
        search.tell("left" if left_intensity > right_intensity else "right")
    pixels = space.show(search.guess)
    assert pixels.sum() > 1.3 * initial_intensity
    assert pixels.dtype == np.uint8
    assert pixels.ndim == 3
    assert search.samples.shape == (768, len(space.dimensions))
    mean_stimulus = space.at(search.samples.mean(axis=0) / space.units)
    assert mean_stimulus.point == pytest.approx(search.guess.point)
    assert search.guess.picture == ""


def test_space_choice_opens_a_directory(stroke_dataset_directory):
    choice = SpaceChoice(space="folder", folder=stroke_dataset_directory, pack="digits")
    assert (stroke_dataset_directory / Search(choice.open()).guess.picture).is_file()


@pytest.mark.slow
def test_space_choice_takes_the_photo_keys_as_paths_and_numpy_values(portrait_path):
    choice = SpaceChoice(
        space="photo",
        photo=portrait_path,
        spot=np.array([256, 200, 150]),
        sliders=["Age"],
        starts={"age": np.float64(34)},
        seed=np.int64(1),
    )
    space = choice.open()
    assert space.dimensions == ("age",)
    assert space.get_slider_states([0])["age"].start == 34


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"space": "photo"}, "`photo` is required"),
        ({"space": "folder"}, "`folder` is required"),
        ({"space": "cats"}, "`space` is 'cats'"),
        ({"space": 3}, "`space` is 3"),
        ({"space": None}, "`space`"),
        ({"seed": -1}, "`seed` is -1"),
        ({"face": 0}, "`face` is 0"),
        ({"spot": (1, 2)}, "`spot`"),
        ({"sliders": "age"}, "`sliders` is 'age'"),
        ({"starts": {"age": "34"}}, "`starts`"),
        ({"folder": object()}, "`folder`"),
        ({"pack": "faces"}, "`pack` has no meaning"),
    ],
)
def test_space_choice_rejects_invalid_arguments(arguments, cause):
    with pytest.raises(FacedialError, match=cause):
        SpaceChoice(**{"space": "digits"} | arguments).open()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("space", SpaceChoice(space="digits")),
        ("response", "probit"),
        ("selector", "best"),
        ("seed", -1),
        ("seed", 0.5),
        ("seed", "1"),
        ("cant_tell", "false"),
        ("lapse", 0),
        ("lapse", None),
    ],
)
def test_search_rejects_invalid_arguments(space, name, value):
    with pytest.raises(FacedialError, match=f"`{name}` is"):
        Search(**{"space": space, name: value})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cant_tell"], "`choice` is 'cant_tell': expected 'left' or 'right'"),
        ([None], "`choice`"),
        (["left", 3], "`pair`"),
        (["left", ("a", "b")], r"`pair\[0\]`"),
        (["left", [Stimulus((0.0,), (1.0,))] * 2], r"`pair\[0\].point`"),
    ],
)
def test_tell_rejects_invalid_arguments_and_changes_nothing(space, arguments, cause):
    search = Search(space, cant_tell=False)
    pair = search.ask()
    with pytest.raises(FacedialError, match=cause):
        search.tell(*arguments)
    assert search.ask() == pair
    assert not search.state.answers


@pytest.mark.parametrize("value", [[0, 0], [np.nan] * 6, "center", None])
def test_space_rejects_invalid_points_and_stimuli(space, value):
    with pytest.raises(FacedialError, match="`point`"):
        space.at(value)
    with pytest.raises(FacedialError, match="`stimulus`"):
        space.show(value)
