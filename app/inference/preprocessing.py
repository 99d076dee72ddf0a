"""The networks' inputs for one region. Training and export use the same functions."""

from collections.abc import Sequence

import numpy as np

from app.common.arrays import (
    Array,
    FloatField,
    UInt8Image,
    convert_to_channels_first,
    convert_to_float,
)
from app.faces.conditioning import compute_conditioning_maps
from app.faces.detector import FaceDetector
from app.faces.face import CropWindow, Face, Region
from app.faces.segmentation import HeadSegmenter
from app.inference.once_cache import OnceCache
from app.models.onnx_model import OnnxModel

FULL_IMAGE_TONE = np.full(3, 0.5, np.float32)  # replaces the skin tone where there is no face

type ModelInputs = dict[str, FloatField]  # by ONNX input name, without a batch axis


def convert_to_model_input(crop: UInt8Image) -> FloatField:
    """Convert an 8-bit `crop` to floats from 0 to 1, shape (channels, height, width)."""
    return convert_to_channels_first(convert_to_float(crop))


def create_rating_inputs(image: UInt8Image, region: Region, size: int) -> ModelInputs:
    """Return the inputs of a rating network that takes `size` x `size` pixels."""
    return {"image": convert_to_model_input(region.crop_image(image, region.rating_window, size))}


class RegionInputs:
    """The crops and maps of one region that several networks share. Each is computed once.

    Args:
        image: The photo, as 8-bit sRGB.
        region: The region to crop. The maps exist only for a `Face`.
        detector: Predicts the person mask.
        segmenter: Predicts the skin and hair masks.
        neighbors: The faces to exclude from the person mask.
    """

    def __init__(
        self,
        image: UInt8Image,
        region: Region,
        detector: FaceDetector,
        segmenter: HeadSegmenter,
        neighbors: Sequence[Face] = (),
    ) -> None:
        self.image = image
        self.region = region
        self.neighbors = neighbors
        self._detector = detector
        self._segmenter = segmenter
        self._crops = OnceCache[tuple[CropWindow, int], UInt8Image]()
        self._maps = OnceCache[str, FloatField]()
        self._trunk_outputs = OnceCache[OnnxModel, list[Array]]()

    @property
    def conditioning_maps(self) -> FloatField:
        """The result of `compute_conditioning_maps`, shape (6, 160, 160)."""
        return self._maps.get_or_compute(
            "conditioning",
            lambda: compute_conditioning_maps(
                self._detector, self.image, self.get_face(), self.neighbors
            ),
        )

    @property
    def segmentation_maps(self) -> FloatField:
        """The skin and hair masks, shape (2, 160, 160)."""
        return self._maps.get_or_compute(
            "segmentation", lambda: self._segmenter.segment_head(self.image, self.get_face())
        )

    def get_crop(self, window: CropWindow, size: int) -> UInt8Image:
        """Return the upright crop of `window`, shape (size, size, 3)."""
        return self._crops.get_or_compute(
            (window, size), lambda: self.region.crop_image(self.image, window, size)
        )

    def run_trunk(self, trunk: OnnxModel, size: int) -> list[Array]:
        """Return the patch tokens and the U-Net's condition values, from a crop of `size` px."""
        return self._trunk_outputs.get_or_compute(
            trunk, lambda: trunk(**create_rating_inputs(self.image, self.region, size))
        )

    def get_face(self) -> Face:
        """Return `region`, or raise `TypeError` if it is not a face."""
        if not isinstance(self.region, Face):
            raise TypeError(f"region must be a Face to have head maps, but is {self.region}")
        return self.region
