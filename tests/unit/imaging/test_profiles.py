"""ICC profiles."""

import io

import numpy as np
from PIL import ImageCms

from app.imaging import color


def test_adobe_rgb_profile_has_published_primaries_and_gamma():
    profile = color.read_adobe_rgb_profile()
    colorants = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    assert np.allclose(colorants.red_colorant[0], (0.60974, 0.31111, 0.01947), atol=1e-4)
    assert np.allclose(colorants.green_colorant[0], (0.20528, 0.62567, 0.06087), atol=1e-4)
    assert np.allclose(colorants.blue_colorant[0], (0.14919, 0.06322, 0.74457), atol=1e-4)
    gray = color.convert_to_srgb(np.full((1, 1, 3), 32, np.uint8), profile, 8)
    expected_level = 255 * (1.055 * ((32 / 255) ** (563 / 256)) ** (1 / 2.4) - 0.055)
    assert np.allclose(gray, expected_level, atol=1)


def test_only_valid_non_srgb_profile_differs_from_srgb():
    assert color.differs_from_srgb(color.get_builtin_profile("p3"), 3)
    assert not color.differs_from_srgb(color.get_builtin_profile("srgb"), 3)
    assert not color.differs_from_srgb(b"junk", 3)
