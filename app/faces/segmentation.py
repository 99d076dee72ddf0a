"""Segmentation of a head into skin and hair, and removal of its background."""

from typing import Any

import cv2
import numpy as np

from app.common.arrays import FloatField, UInt8Image, convert_to_channels_first, convert_to_float
from app.common.paths import SEGMENTATION_MODEL_PATH
from app.faces.conditioning import CANONICAL_Y, CONDITIONING_SIZE, FACE_SIGNED_DISTANCE, PERSON_MASK
from app.faces.detector import FaceDetector
from app.faces.face import HEAD_WINDOW, CropWindow, Face
from app.models.onnx_model import OnnxModel

CUTOUT_WINDOW = CropWindow(0.95, center_y=0.05)
BACKGROUND_GRAY = 168  # contrasts with both black and white hair


class HeadSegmenter:
    """The network that separates bare skin from hair and beard."""

    def __init__(self) -> None:
        self.model = OnnxModel(SEGMENTATION_MODEL_PATH)

    def segment_head(self, image: UInt8Image, face: Face) -> FloatField:
        """Return the conditioning planes `SKIN_MASK` and `HAIR_MASK`, from 0 to 1.

        Hats, clothes and hands are in neither.
        """
        crop = face.crop_image(image, HEAD_WINDOW, CONDITIONING_SIZE)
        return self.model(image=convert_to_channels_first(convert_to_float(crop)))[0]


def approximate_segmentation(maps: Any) -> list[Any]:
    """Return skin and hair masks that label the person's pixels around the upper face as hair.

    This is for packs that do not use `HeadSegmenter`, and so are not bound by its license terms.

    Args:
        maps: The conditioning maps as an array or a tensor, with the planes on the first axis.
    """
    is_outside_face = (-maps[FACE_SIGNED_DISTANCE] / 0.06).clip(0, 1)
    is_above_eyes = (-maps[CANONICAL_Y] / 0.2).clip(0, 1)
    hair_mask = is_outside_face * is_above_eyes
    return [maps[PERSON_MASK] * (1 - hair_mask), maps[PERSON_MASK] * hair_mask]


def crop_without_background(
    detector: FaceDetector, image: UInt8Image, face: Face, size: int
) -> UInt8Image:
    """Return the upright head on plain gray, shape (size, size, 3): the input of search packs."""
    person_mask = detector.predict_person_mask(face.crop_image(image, CUTOUT_WINDOW, 256))
    alpha = cv2.resize(person_mask, (size, size))[..., None]
    crop = face.crop_image(image, CUTOUT_WINDOW, size)
    return np.rint(crop * alpha + BACKGROUND_GRAY * (1 - alpha)).astype(np.uint8)
