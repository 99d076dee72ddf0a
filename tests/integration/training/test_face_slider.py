"""A four-step run on faces: training, export, evaluation and editing with the pack."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from training.__main__ import main

pytestmark = pytest.mark.slow

RECIPE = """
data = "Two public-domain portraits."

[attribute]
name = "glow"
title = "Glow"
description = "How bright the face is."
unit = "points"
decimals = 1
knots = [0, 5, 10]

[rating]
sets = ["faces"]
steps = 4
tie_margin = 0.2
size = 64
batch = 8
pretrained = false
consistency_weight = 1

[head]
sources = [{ set = "faces" }]
steps = 4
gap = [1, 9]
batch = 2
widths = [8, 8]
learning_rate = 0.05
template = 1

[skin]
sources = [{ set = "faces" }]
steps = 4
gap = [1, 9]
batch = 2
widths = [8, 8]
pattern_faces = 2

[judge]
steps = 2
trunk = "small"
size = 32
batch = 4
pictures = 2
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory, collins_image, hopper_image):
    """Return a directory with the recipe, its dataset and the finished run."""
    directory = tmp_path_factory.mktemp("training")
    (directory / "faces").mkdir()
    portraits = (collins_image.crop((100, 0, 356, 256)), hopper_image)
    rows = ["image,glow,split"]
    for index, glow in enumerate(np.linspace(0, 10, 20)):
        image = ImageEnhance.Brightness(portraits[index % 2]).enhance(0.5 + glow / 15)
        image.save(directory / "faces" / f"{index}.jpg")
        rows.append(f"{index}.jpg,{glow},{'train' if index % 3 else 'val'}")
    (directory / "faces" / "labels.csv").write_text("\n".join(rows))
    (directory / "glow.toml").write_text(RECIPE)
    assert main(build_arguments(directory)) == 0
    return directory


@pytest.fixture
def pack_directory(directory):
    return directory / "runs" / "glow" / "pack"


def build_arguments(directory, *options):
    directories = ["--data", str(directory), "--runs", str(directory / "runs")]
    return [str(directory / "glow.toml"), *directories, *options]


def test_pack_rates_a_face_inside_its_interval(pack_directory, run_cli, portrait_path):
    [record] = json.loads(run_cli("rate", portrait_path, "--json", "--pack", pack_directory).stdout)
    rating = record["faces"][0]["ratings"]["glow"]
    assert rating["low"] <= rating["value"] <= rating["high"]
    assert rating["low"] < rating["high"]


def test_pack_edits_only_the_head(pack_directory, run_cli, portrait_path, tmp_path):
    output_path = tmp_path / "edited.png"
    options = "--from", "glow=1", "--to", "glow=9", "--pack", pack_directory
    assert run_cli("edit", portrait_path, "-o", output_path, *options).exit_code == 0
    is_changed = np.asarray(Image.open(output_path)) != np.asarray(Image.open(portrait_path))
    assert is_changed[:300].any()
    assert not is_changed[300:].any()


def test_pack_has_a_card_and_names_no_local_directory(directory, pack_directory):
    card = (pack_directory / "README.md").read_text("utf-8")
    assert "python -m training glow.toml --data DATA" in card
    for path in pack_directory.iterdir():
        assert str(directory).encode() not in path.read_bytes()
        assert b"site-packages" not in path.read_bytes()


def test_evaluate_scores_a_pack_and_draws_contact_sheets(directory, pack_directory, capsys):
    assert main(["evaluate", *build_arguments(directory, "--pack", str(pack_directory))]) == 0
    assert "Cheeks' L*" in capsys.readouterr().out
    sheet = Image.open(directory / "runs" / "glow" / "evaluation" / "edits-faces.jpg")
    assert sheet.width / sheet.height == 6 / 7  # five edits of each of seven held-out faces


@pytest.mark.parametrize(
    ("override", "expected_text"),
    [
        (
            "rating.tie_margin=3",
            "rating.tie_margin is 3.0, but the checkpoint was trained with 0.2",
        ),
        ("skin.batch=4", "skin.batch is 4, but the checkpoint was trained with 2"),
        ("judge.size=48", "judge.size is 48, but the checkpoint was trained with 32"),
        ("head.stepz=3", "stepz"),
    ],
)
def test_changed_or_unknown_setting_is_named(directory, capsys, override, expected_text):
    assert main(build_arguments(directory, "--set", override)) == 1
    assert expected_text in capsys.readouterr().err


def test_run_never_resumes_with_other_labels(directory, tmp_path, capsys):
    copied_directory = shutil.copytree(directory, tmp_path / "copy")
    labels_path = copied_directory / "faces" / "labels.csv"
    labels_path.write_text(labels_path.read_text().replace("19.jpg,10.0", "19.jpg,2"))
    assert main(build_arguments(copied_directory)) == 1
    assert "the hash of the training data" in capsys.readouterr().err
