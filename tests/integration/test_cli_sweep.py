"""`facedial strip` and `facedial animate`."""

import numpy as np
import pytest
from PIL import Image

from tests.support.exports import read_pixels

pytestmark = pytest.mark.slow

LABEL_HEIGHT = 60


def test_strip_frames_diverge_with_the_slider_value(run_cli, portrait_path, tmp_path):
    path = tmp_path / "new" / "strip.png"
    assert run_cli("strip", portrait_path, "-o", path, "--values", 20, 45, 80).exit_code == 0
    young, middle, old = np.hsplit(read_pixels(path)[:-LABEL_HEIGHT].astype(int), 3)
    assert np.abs(old - young).mean() > np.abs(middle - young).mean() > 0.5


@pytest.mark.parametrize("name", ["sweep.gif", "sweep.webp"])
def test_animation_loops_forever(run_cli, portrait_path, tmp_path, name):
    result = run_cli("animate", portrait_path, "-o", tmp_path / name, "--slider=attractiveness")
    assert result.exit_code == 0
    with Image.open(tmp_path / name) as animation:
        assert animation.n_frames > 30
        assert animation.info["loop"] == 0


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("strip -o portrait.png", "is an input"),
        ("strip -o new/out.png --values 1 200", "200"),
        ("strip -o new/out.png --values 30", "not 1"),
        ("strip -o new/out.png --slider height", "'height'"),
        ("animate -o new/out.png", ".gif"),
    ],
)
def test_invalid_sweep_writes_nothing(
    run_cli, portrait_path, tmp_path, monkeypatch, command_line, expected_text
):
    monkeypatch.chdir(tmp_path)
    original = portrait_path.read_bytes()
    command, *options = command_line.split()
    result = run_cli(command, portrait_path, *options)
    assert result.exit_code == 1
    assert expected_text in result.stderr
    assert [*tmp_path.iterdir()] == [portrait_path]
    assert portrait_path.read_bytes() == original
