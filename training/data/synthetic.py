"""A dataset that needs no download: procedurally drawn fruit with their labels."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from app.common.arrays import Array, UInt8Image, convert_from_float
from app.common.csv_table import write_csv_table
from training.data.dataset_readers import LABELS_FILE, TEST_INTERVAL

IMAGE_SIZE = 192
STEM_COLOR = np.array([0.35, 0.22, 0.1])
LEAF_COLOR = np.array([0.2, 0.5, 0.2])


def write_fruit_dataset(directory: Path, count: int) -> None:
    """Write `count` images and a `labels.csv` of their ripeness, height and tilt.

    The images are the same on every call. A directory that has a `labels.csv` is left unchanged.
    """
    if (directory / LABELS_FILE).exists():
        return
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    rows = []
    for index in range(count):
        ripeness, height, tilt = rng.uniform((0, 0.85, -30), (10, 1.25, 30)).round(2).tolist()
        name = f"{index:03}.png"
        split = "test" if index % TEST_INTERVAL == 0 else "train"
        image = Image.fromarray(_render_fruit(ripeness, height, tilt, rng))
        image.save(directory / name, compress_level=1)
        rows.append(
            {"image": name, "split": split, "ripeness": ripeness, "height": height, "tilt": tilt}
        )
    write_csv_table(directory / LABELS_FILE, rows)


def _render_fruit(
    ripeness: float, height: float, tilt_degrees: float, rng: np.random.Generator
) -> UInt8Image:
    """Draw one fruit. From `ripeness` 0 to 10 it turns from green to red, and grows."""
    shape = (IMAGE_SIZE, IMAGE_SIZE)
    image_y, image_x = (np.indices(shape, np.float32) + 0.5) * 2 / IMAGE_SIZE - 1
    cos = np.cos(np.radians(tilt_degrees))
    sin = np.sin(np.radians(tilt_degrees))
    radius = 0.48 + 0.008 * ripeness
    x = (cos * image_x + sin * (image_y - 0.1)) / radius
    y = (cos * (image_y - 0.1) - sin * image_x) / radius
    image = np.ones((*shape, 3)) * colorsys.hsv_to_rgb(0.6, rng.uniform(0, 0.2), 0.9)

    _fill_shape(image, np.hypot(x / 0.06, (y + height) / 0.3), STEM_COLOR)
    _fill_shape(image, np.hypot((x - 0.32) / 0.3, (y + height + 0.17) / 0.11), LEAF_COLOR)
    speckles = cv2.GaussianBlur(rng.normal(0, 0.12, shape), (0, 0), 1.2)
    light_distance = np.hypot(x + 0.35, y / height + 0.4)
    color = np.array(colorsys.hsv_to_rgb(0.3 - 0.03 * ripeness, 0.8, rng.uniform(0.75, 0.9)))
    diffuse = color * (1.1 - 0.3 * light_distance + speckles)[..., None]
    specular = 0.3 * np.exp(-14 * light_distance**2)[..., None]
    _fill_shape(image, np.hypot(x, y / height), diffuse + specular)
    return convert_from_float(image, np.uint8)


def _fill_shape(image: Array, distance: Array, color: Array) -> None:
    """Paint `color` where `distance` is below 1, with an anti-aliased edge."""
    coverage = ((1 - distance) / (np.hypot(*np.gradient(distance)) + 1e-6)).clip(0, 1)
    image += coverage[..., None] * (color - image)
