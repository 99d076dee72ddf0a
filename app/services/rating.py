"""Converts a document's ratings to the records that the command line and Python both report."""

import copy
import math
from typing import NamedTuple

from app.editing.document import Document
from app.editing.sliders import rate_unlocked_attributes
from app.editing.state import EditState, SliderStates
from app.inference.rating import Rating
from app.inference.region_analyzer import RegionAnalyzer
from app.models.manifest import AGE, Attribute

MIN_REPORTED_DECIMALS = 2


class RegionRating(NamedTuple):
    """The ratings of one face, or of the full image.

    Attributes:
        box: The left, top, width and height in the upright photo, in pixels.
        ratings: The unlocked attributes' ratings by name, rounded down to the reported precision.
        unsupported_reason: Why the region cannot be edited, or None if it can.
    """

    box: tuple[int, int, int, int]
    ratings: dict[str, Rating]
    unsupported_reason: str | None


class PhotoRating(NamedTuple):
    """The ratings of each face, largest first, and of the full image if a pack rates that."""

    faces: list[RegionRating]
    full_image: RegionRating | None


def rate_document(
    document: Document, edit_state: EditState | None = None, *, include_full_image: bool = True
) -> PhotoRating:
    """Rate every face of `document` and, unless `include_full_image` is false, the full image.

    `edit_state` supplies the stated ages. They decide what is locked, and change no rating.
    """
    edit_state = edit_state or EditState()
    faces = [
        _rate_region(analyzer, edit_state.get_sliders(index))
        for index, analyzer in document.iterate_analyzers(range(len(document.face_analyzers)))
    ]
    if include_full_image and document.full_image_analyzer:
        return PhotoRating(faces, _rate_region(document.full_image_analyzer, {}))
    return PhotoRating(faces, None)


def _rate_region(analyzer: RegionAnalyzer, sliders: SliderStates) -> RegionRating:
    ratings = {
        name: truncate_rating(rating, analyzer.packs[name].attribute)
        for name, rating in rate_unlocked_attributes(analyzer, sliders.get(AGE)).items()
    }
    return RegionRating(analyzer.box, ratings, analyzer.unsupported_reason)


def truncate_rating(rating: Rating, attribute: Attribute) -> Rating:
    """Round the value and its interval down, so that an age just under 18 never reads as 18."""
    factor = 10 ** max(MIN_REPORTED_DECIMALS, attribute.decimals)

    def round_down(value: float) -> float:
        # The inner rounding keeps 0.29 * 100 = 28.999... from losing a whole unit.
        return math.floor(round(value * factor, 6)) / factor

    return copy.replace(
        rating,
        value=round_down(rating.value),
        low=round_down(rating.low),
        high=round_down(rating.high),
    )
