"""A pack's ratings of held-out images, clear or corrupted, by the application's own code."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from app.common.arrays import Array, FloatArray, IndexArray
from app.faces.face import Region
from app.geometry.transforms import get_scale, transform_points
from app.inference.rating import predict_elo_moments
from app.models.slider_pack import SliderPack
from training.data.datasets import ImageDataset

type Corruption = Callable[[Array, Region], Array]


class PackRatings(NamedTuple):
    """Ratings with their 90% intervals in the slider's units, and σ on the Elo scale."""

    values: FloatArray
    low: FloatArray
    high: FloatArray
    aleatoric_sigmas: FloatArray
    epistemic_sigmas: FloatArray


def rate_with_pack(
    pack: SliderPack, dataset: ImageDataset, rows: IndexArray, corruption: Corruption | None = None
) -> PackRatings:
    """Rate the images at `rows`, after applying `corruption` if one is given."""
    moments = []
    for row in tqdm(rows, "Rating", leave=False, delay=1):
        image = dataset.read_image(row)
        region = dataset.get_region(row)
        if corruption:
            image = corruption(image, region)
        moments.append(predict_elo_moments(pack, image, region))
    mean, aleatoric, epistemic = np.array(moments).T
    values, low, high = pack.manifest.scale.compute_interval(mean, np.sqrt(aleatoric + epistemic))
    return PackRatings(values, low, high, np.sqrt(aleatoric), np.sqrt(epistemic))


def _get_rated_width(region: Region) -> float:
    """Return the width of the rating network's crop, in the image's pixels."""
    return 2 * region.rating_window.half_width * get_scale(region.to_photo)


def _blur_image(image: Array, region: Region) -> Array:
    return cv2.GaussianBlur(image, (0, 0), _get_rated_width(region) / 40)


def _reduce_resolution(image: Array, region: Region) -> Array:
    size = [max(1, round(side * 20 / _get_rated_width(region))) for side in image.shape[1::-1]]
    return cv2.resize(cv2.resize(image, size, interpolation=cv2.INTER_AREA), image.shape[1::-1])


def _cover_quarter(image: Array, region: Region) -> Array:
    corners = np.array([(0.1, 0.2), (0.9, 0.2), (0.9, 0.5), (0.1, 0.5)])
    to_image = region.to_photo @ region.rating_window.create_pixel_transform(1)
    polygon = transform_points(to_image, corners).astype(np.int32)
    return cv2.fillPoly(image.copy(), [polygon], (90, 90, 90))


CORRUPTIONS: dict[str, Corruption] = {
    "Blurred by 1/40 of the width": _blur_image,
    "20 pixels wide": _reduce_resolution,
    "A quarter covered": _cover_quarter,
}
