"""Tiny VAEs: train, export, load and search."""

import json
import shutil

import numpy as np
import pytest
import torch

from app.common.errors import FacedialError
from app.models.search_pack import SearchPack
from app.search.spaces.directory import DirectorySpace
from training.__main__ import main
from training.config.loader import load_recipe
from training.data.search_dataset import load_search_datasets
from training.data.triplet_sampling import ListedTripletSampler, SimulatedTripletSampler
from training.engine import trainer
from training.engine.checkpoint import read_checkpoint

RECIPE = """
data = "Drawn strokes."

[subject]
name = "strokes"
title = "Strokes"
description = "Straight lines."
kind = "digits"
size = 28

[relative]
dimensions = 5
metadata = ["slant", "thickness"]
least_share = 0.03

[vae]
sets = { strokes = 1 }
steps = 200
widths = [16, 8]
z_size = 2
batch = 24
"""


@pytest.fixture
def recipe_path(stroke_dataset_directory, tmp_path):
    shutil.copytree(stroke_dataset_directory, tmp_path / "strokes")
    path = tmp_path / "recipe.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture
def run_training(recipe_path, tmp_path):
    def run_command(*overrides, runs_name="runs", options=()):
        arguments = [word for override in overrides for word in ("--set", override)]
        directories = ["--data", str(tmp_path), "--runs", str(tmp_path / runs_name)]
        return main([str(recipe_path), *directories, *arguments, *options])

    return run_command


@pytest.fixture
def dataset(recipe_path, tmp_path):
    return load_search_datasets(load_recipe(recipe_path), tmp_path, tmp_path / "cache")[0]


@pytest.mark.slow
def test_trained_pack_drops_unused_dimensions_and_supports_search(run_training, tmp_path, run_cli):
    assert run_training() == 0
    pack = SearchPack(tmp_path / "runs/strokes/pack")
    assert len(pack.manifest.mean) in (2, 3)
    stimuli = DirectorySpace(pack, tmp_path / "strokes").stimuli
    table = np.loadtxt(tmp_path / "strokes/labels.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    labels = table[[int(name.removesuffix(".png")) for name in stimuli.image_names]]
    design_matrix = np.column_stack([stimuli.features.mean, np.ones(len(labels))])
    residual_variances = np.linalg.lstsq(design_matrix, labels)[1] / len(labels)
    assert (residual_variances < 0.1 * labels.var(axis=0)).all()

    exit_code, stdout, _ = run_cli(
        "search", "simulate", "--space", pack.directory, "--trials", 10, "--json"
    )
    assert exit_code == 0
    result = json.loads(stdout[stdout.index("{") :])
    assert np.mean(result["error"], axis=0)[-1] < 0.5 * np.mean(result["prior_error"])


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is not deterministic")
def test_interrupted_run_on_listed_triplets_resumes_to_the_same_state(
    run_training, tmp_path, monkeypatch
):
    rows = [f"{index}.png;./{index + 1}.png;{index + 2}.png" for index in range(40)]
    lines = ["Mine", "Anchor;Positive;Negative", *rows]
    (tmp_path / "strokes/mine.csv").write_text("\n".join(lines))
    overrides = (
        'relative.triplets="mine.csv"',
        "relative.metadata=[]",
        "relative.steps=4",
        "vae.steps=6",
    )
    options = ("--only", "vae")
    assert run_training(*overrides, runs_name="reference", options=options) == 0

    save_checkpoint = trainer.save_checkpoint

    def save_and_interrupt(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(trainer, "WARMUP_STEP_COUNT", 1)
    monkeypatch.setattr(trainer, "save_checkpoint", save_and_interrupt)
    assert [run_training(*overrides, options=options) for _ in range(11)] == [130] * 10 + [0]
    expected, actual = (
        read_checkpoint(tmp_path / name / "strokes/vae.pt")["state"]["models.decoder_model"]
        for name in ("reference", "runs")
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.slow
def test_face_vae_smoke_trains_and_decodes(
    run_training, recipe_path, tmp_path, collins_image, hopper_image
):
    (tmp_path / "heads").mkdir()
    for index in range(6):
        image = hopper_image if index % 2 else collins_image
        image.rotate(index).save(tmp_path / "heads" / f"{index}.jpg")
    recipe_path.write_text(RECIPE.replace("strokes = 1", "heads = 1"))
    overrides = ('subject.kind="faces"', "subject.size=32", "vae.steps=30")
    assert run_training(*overrides, 'relative.loss="none"', "relative.metadata=[]") == 0
    pack = SearchPack(tmp_path / "runs/strokes/pack")
    assert pack.decode_image(np.array(pack.manifest.mean), np.zeros(2)).shape == (32, 32, 3)


@pytest.mark.parametrize(
    ("row", "expected_text"),
    [
        ("1.png,2.png,x.png", r"line 2: .*'x\.png'"),
        ("1.png,2.png,1.png", r"line 2: .1\.png. is compared with itself"),
        ("1.png,2.png", "'negative'"),
    ],
)
def test_invalid_triplet_error_names_the_cause(dataset, row, expected_text):
    (dataset.directory / "triplets.csv").write_text(f"anchor,positive,negative\n{row}")
    with pytest.raises(FacedialError, match=expected_text):
        ListedTripletSampler(dataset, ["triplets.csv"], "strokes")


@pytest.mark.parametrize(("noise", "min_accuracy", "max_accuracy"), [(0, 1, 1), (1, 0.55, 0.8)])
def test_metadata_noise_reverses_simulated_triplets(dataset, noise, min_accuracy, max_accuracy):
    sampler = SimulatedTripletSampler(dataset, noise, 0)
    rows, triplets = sampler.sample_triplets(64, np.random.default_rng(0))
    assert np.isin(rows, dataset.rows["train"]).all()
    metadata = dataset.metadata / np.ptp(dataset.metadata[dataset.rows["train"]], axis=0)
    anchor, positive, negative = metadata[rows[triplets.T]]
    is_ordered = np.square(anchor - positive).sum(1) <= np.square(anchor - negative).sum(1)
    assert min_accuracy <= is_ordered.mean() <= max_accuracy
