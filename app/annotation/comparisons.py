"""The record of one rater's answer about two or three images."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from app.common.choice import Choice

FIRST_WINS = 1.0
TIE = 0.5
SECOND_WINS = 0.0
SCORES_BY_CHOICE = {Choice.LEFT: FIRST_WINS, Choice.CANT_TELL: TIE, Choice.RIGHT: SECOND_WINS}
MAX_SLUG_LENGTH = 60


@dataclass(frozen=True)
class Comparison:
    """Which of two images has more of an attribute, or is more similar to an anchor image.

    Attributes:
        image_names: The anchor of a triplet, then the left and the right image. Paths are
            relative to the image directory.
        score: The left image's result: FIRST_WINS, TIE or SECOND_WINS.
        attribute: What was asked. Empty matches any attribute.
        rater: The name of the person who answered.
        time: When the answer was given, as text. It identifies copies of one answer.
        source: The file and line that it was read from, for error messages.
        split: "train", "val" or "test". A triplet file may hold some rows out.
    """

    image_names: tuple[str, ...]
    score: float
    attribute: str = ""
    rater: str = ""
    time: str = ""
    source: str = field(default="", compare=False)
    split: str = "train"

    def get_canonical_order(self) -> tuple[tuple[str, ...], float]:
        """Return the image names and the score, independent of the side each was shown on."""
        image_names = sort_sides(self.image_names)
        return image_names, self.score if image_names == self.image_names else 1 - self.score


def sort_sides(image_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return `image_names` with the left and the right name sorted, and any anchor still first."""
    return (*image_names[:-2], *sorted(image_names[-2:]))


def slugify_attribute(attribute: str) -> str:
    """Convert an attribute as a user typed it to a valid pack name."""
    ascii_text = unicodedata.normalize("NFKD", attribute.casefold()).encode("ascii", "ignore")
    slug = "_".join(re.findall("[a-z0-9]+", ascii_text.decode()))[:MAX_SLUG_LENGTH]
    return slug if slug[:1].isalpha() else f"my_{slug or 'attribute'}"


def filter_by_attribute(
    comparisons: Iterable[Comparison], attribute: str, image_count: int
) -> list[Comparison]:
    """Return the comparisons of `image_count` images that name `attribute` or no attribute."""
    accepted_names = {attribute.casefold(), ""}
    return [
        comparison
        for comparison in comparisons
        if len(comparison.image_names) == image_count
        and (
            comparison.attribute.casefold() in accepted_names
            or slugify_attribute(comparison.attribute) == attribute
        )
    ]


def deduplicate_comparisons(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Return one copy of each comparison that has a time, and all those without one."""
    unique = {
        (*comparison.get_canonical_order(), comparison.rater, comparison.time or index): comparison
        for index, comparison in enumerate(comparisons)
    }
    return list(unique.values())
