"""Describes an image by the slider packs' ratings and by the features of their shared trunk."""

from collections.abc import Collection

import numpy as np

from app.common.arrays import FloatArray, UInt8Image
from app.common.filesystem import compute_hash
from app.faces.face import Face, FullImageRegion
from app.inference.age_policy import MAX_ADULT_PROBABILITY, classify_age, find_lock, sort_age_first
from app.inference.model_set import ModelSet
from app.inference.preprocessing import RegionInputs
from app.inference.rating import Rating
from app.models.manifest import AGE


class ImageRater:
    """Rates images on any thread. Adults-only attributes are rated only on adults' faces.

    Args:
        model_set: The slider packs.
        has_faces: Whether to use the packs for faces, besides those for full images.
        allowed_names: The attributes to use, if they are installed. The default is all.

    Attributes:
        names: The rated attributes, in the order of their values.
        digest: A hash of everything that the values depend on, apart from the image.
    """

    def __init__(
        self, model_set: ModelSet, *, has_faces: bool, allowed_names: Collection[str] | None = None
    ) -> None:
        self._model_set = model_set
        self.names = tuple(
            name
            for name in sort_age_first(sorted(model_set.packs))
            if (allowed_names is None or name in allowed_names)
            and (has_faces or model_set.packs[name].attribute.subject != "faces")
        )
        packs = [model_set.packs[name] for name in self.names]
        self._trunk_pack = next((pack for pack in packs if pack.unet_models), None)
        self.digest = compute_hash(
            [str(MAX_ADULT_PROBABILITY).encode(), *(pack.digest.encode() for pack in packs)]
        )

    def describe_image(self, image: UInt8Image, face: Face | None) -> FloatArray:
        """Return one rating for each of `names`, or NaN, and then any trunk features."""
        model_set = self._model_set
        regions = {"pictures": FullImageRegion.from_image(image), "faces": face}
        inputs = {
            subject: RegionInputs(image, region, model_set.detector, model_set.segmenter)
            for subject, region in regions.items()
            if region
        }
        ratings: dict[str, Rating] = {}
        for name in self.names:
            attribute = model_set.packs[name].attribute
            is_locked = attribute.adults_only and not self._is_adult(ratings.get(AGE))
            if attribute.subject in inputs and not is_locked:
                predictor = model_set.rating_predictors[name]
                ratings[name] = predictor.predict_ratings(inputs[attribute.subject])[name]
        values = np.array([ratings[n].value if n in ratings else np.nan for n in self.names])
        if face and (pack := self._trunk_pack) and pack.unet_models:
            tokens, _ = inputs["faces"].run_trunk(pack.unet_models.trunk, pack.manifest.rating_size)
            return np.concatenate([values, tokens.mean(axis=(0, 2, 3))])
        return values

    def _is_adult(self, age: Rating | None) -> bool:
        if age is None:
            return False
        age_class = classify_age(age, self._model_set.packs[AGE].manifest.scale)
        return find_lock(age_class, age.value, age.value, is_stated=False) is None
