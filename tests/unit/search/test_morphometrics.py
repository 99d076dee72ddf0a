"""Digit morphometrics at known values."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from app.search.spaces.morphometrics import measure_digit


def test_measure_digit_matches_a_slanted_bar():
    image = Image.new("L", (280, 280))
    ImageDraw.Draw(image).polygon([(160, 40), (200, 40), (120, 240), (80, 240)], 255)
    measures = measure_digit(np.array(image.resize((28, 28), Image.Resampling.BOX)))
    slant = np.arctan(8 / 20)
    expected = 4 * 20, 20 / np.cos(slant), 4 * np.cos(slant), slant, 4.8, 20
    assert measures == pytest.approx(expected, rel=0.13)


def test_measure_digit_returns_zeros_for_a_blank_image():
    assert not measure_digit(np.zeros((28, 28), np.uint8)).any()
