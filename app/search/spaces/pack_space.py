"""What the spaces that are based on a search pack have in common."""

import functools
from typing import override

import numpy as np

from app.common.arrays import FloatArray, UInt8Image
from app.faces.detector import FaceDetector
from app.faces.face import Face
from app.faces.segmentation import crop_without_background
from app.models.search_pack import SearchPack, preprocess_full_image
from app.search.core.space import Space
from app.search.core.stimulus import Stimulus

_get_face_detector = functools.cache(FaceDetector)


def detect_subject_face(pack: SearchPack, image: UInt8Image) -> Face | None:
    """Return the face that `pack` encodes, or None if it encodes the full image."""
    if pack.subject.kind != "faces":
        return None
    return _get_face_detector().detect_centered_face(image)


def preprocess_for_encoder(pack: SearchPack, image: UInt8Image, face: Face | None) -> UInt8Image:
    """Return the encoder's input: the cutout of `face`, or else the full image."""
    if face:
        return crop_without_background(_get_face_detector(), image, face, pack.subject.size)
    return preprocess_full_image(image, pack.subject)


class PackSpace(Space):
    """A space whose dimensions r1, r2, ... are the relative features of a search pack."""

    def __init__(self, pack: SearchPack) -> None:
        dimension_count = len(pack.manifest.mean)
        self.pack = pack
        self.dimensions = tuple(f"r{index + 1}" for index in range(dimension_count))
        self.units = np.ones(dimension_count)
        self.sharpness = pack.manifest.sharpness

    @override
    def compute_oracle_features(self, stimulus: Stimulus) -> FloatArray:
        """Return a digit's morphometrics, scaled as in the paper, or else the image's encoding."""
        # scikit-image is slow to import, and only simulations need it.
        from app.search.spaces.morphometrics import MEASURE_NAMES, measure_digit  # noqa: PLC0415

        ranges = self.pack.manifest.metadata_ranges
        if self.pack.subject.kind == "digits" and ranges.keys() == set(MEASURE_NAMES):
            digit = self.render_stimulus(stimulus)
            if stimulus.picture:
                digit = preprocess_for_encoder(self.pack, digit, None)
            return measure_digit(digit) / [ranges[name] for name in MEASURE_NAMES]
        if stimulus.picture:
            return np.array(stimulus.point)
        return self.pack.encode_image(self.render_stimulus(stimulus))[0]
