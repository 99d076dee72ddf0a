"""One rater's annotation of an image directory: the next question, and the stored answers."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.annotation.acquisition import PartnerRanker, RatingMoments, iterate_all_questions
from app.annotation.agreement import Agreement, compute_agreement
from app.annotation.comparisons import (
    Comparison,
    deduplicate_comparisons,
    filter_by_attribute,
    sort_sides,
)
from app.annotation.csv_format import write_comparisons_csv
from app.annotation.database import COMPARISONS_FILE_NAME, ComparisonDatabase
from app.annotation.loading import read_comparison_files, validate_image_names
from app.common.arrays import UInt8Image
from app.common.errors import FacedialError, InputError
from app.common.filesystem import compute_hash
from app.common.text import normalize_name
from app.imaging.decoding import read_photo
from app.imaging.discovery import find_images_recursively

logger = logging.getLogger(__name__)

TARGET_ANSWERS_PER_IMAGE = 2  # PC-GAN needs about twice as many pairs as images
# One question in this many is the same for all raters, so that agreement can be measured.
SHARED_QUESTION_INTERVAL = 8
DISPLAY_SIZE = 1280  # the maximum side of a shown image, in pixels
MAX_NAME_LENGTH = 60


@dataclass(frozen=True, eq=False)
class AnnotationQuestion:
    """The images of one question: the anchor of a triplet, then the left and the right image."""

    image_names: tuple[str, ...]
    images: tuple[UInt8Image, ...]


class AnnotationProgress(NamedTuple):
    """The status of a session. `answer_count` and `target_count` cover all raters."""

    answer_count: int
    target_count: int
    rater_answer_count: int
    agreement: Agreement
    unreadable_count: int


class AnnotationSession:
    """Asks one rater about the images of a directory. It is not thread-safe.

    Args:
        directory: The images, and the location of the comparisons file.
        attribute: The attribute to ask about.
        rater: The rater's name. The session continues after that rater's stored answers.
        images_per_question: 2 for pairwise comparisons, or 3 for triplets.
        rate_image: Returns the mean and variance of an image's rating. With it, pairs are
            selected by information gain. Triplets do not use it.
    """

    def __init__(
        self,
        directory: Path,
        attribute: str,
        rater: str,
        images_per_question: int = 2,
        rate_image: Callable[[UInt8Image], RatingMoments] | None = None,
    ) -> None:
        self.directory = directory
        self.images_per_question = images_per_question
        self.attribute = normalize_name(attribute, "The attribute", MAX_NAME_LENGTH)
        self.rater = normalize_name(rater, "The rater", MAX_NAME_LENGTH)
        if not directory.is_dir():
            raise InputError(f"{directory} is not a directory")
        self._image_names = [
            name for name in find_images_recursively(directory) if name.isprintable()
        ]
        if len(self._image_names) < images_per_question:
            raise InputError(
                f"{directory} needs at least {images_per_question} images, "
                f"but has {len(self._image_names)}"
            )
        self._indices_by_name = {name: index for index, name in enumerate(self._image_names)}
        self._unreadable_indices: set[int] = set()
        self._rate_image = rate_image if images_per_question == 2 else None
        self._partner_ranker = PartnerRanker()
        self._database = ComparisonDatabase(directory / COMPARISONS_FILE_NAME, create=True)
        self._load_comparisons()

    @property
    def progress(self) -> AnnotationProgress:
        """The current counts and agreement."""
        return AnnotationProgress(
            answer_count=len(self._comparisons),
            target_count=TARGET_ANSWERS_PER_IMAGE * len(self._image_names),
            rater_answer_count=len(self._rater_comparisons),
            agreement=self._agreement,
            unreadable_count=len(self._unreadable_indices),
        )

    def select_question(
        self, pending: AnnotationQuestion | None = None
    ) -> AnnotationQuestion | None:
        """Return a question that this rater has not answered, or None if none is left.

        Args:
            pending: A question that is shown but not answered yet, to prefetch its successor.
        """
        pending_names = pending.image_names if pending else ()
        for indices in self._iterate_candidates(pending_names):
            key = sort_sides(tuple(self._image_names[index] for index in indices))
            is_new = key not in self._answered_keys and key != sort_sides(pending_names)
            if is_new and (question := self._load_question(indices)):
                return question
        return None

    def record_answer(self, question: AnnotationQuestion, score: float) -> None:
        """Store the left image's `score` durably. If this raises, nothing has changed."""
        comparison = Comparison(
            image_names=question.image_names,
            score=score,
            attribute=self.attribute,
            rater=self.rater,
            time=datetime.now(UTC).isoformat(timespec="microseconds"),
        )
        self._database.add_comparisons([comparison])
        self._register_comparison(comparison)
        # Agreement reads every answer, and changes little except after a shared question.
        if len(self._rater_comparisons) % SHARED_QUESTION_INTERVAL < 2:
            self._agreement = compute_agreement(self._comparisons)

    def undo_answer(self) -> AnnotationQuestion | None:
        """Delete this rater's last answer, and return its question if the images are readable."""
        if not self._rater_comparisons:
            return None
        comparison = self._rater_comparisons[-1]
        self._database.remove_comparison(comparison)
        self._load_comparisons()
        indices = self._find_indices(comparison.image_names)
        return self._load_question(indices) if len(indices) == self.images_per_question else None

    def merge_files(self, paths: Iterable[Path]) -> int:
        """Add other raters' answers about this attribute, and return how many were new."""
        comparisons = self._select_relevant(read_comparison_files(paths))
        if not comparisons:
            raise InputError(
                f"The files hold no answers about {self.attribute!r} with "
                f"{self.images_per_question} images for each question"
            )
        validate_image_names(comparisons, self._indices_by_name, self.directory)
        self._load_comparisons()
        previous_count = len(self._comparisons)
        self._database.add_comparisons(
            replace(comparison, attribute=self.attribute) for comparison in comparisons
        )
        self._load_comparisons()
        return len(self._comparisons) - previous_count

    def export_csv(self, path: Path) -> int:
        """Write all raters' answers about this attribute, and return the row count."""
        self._load_comparisons()
        return write_comparisons_csv(path, self._comparisons)

    def _select_relevant(self, comparisons: Iterable[Comparison]) -> list[Comparison]:
        return filter_by_attribute(comparisons, self.attribute, self.images_per_question)

    def _load_comparisons(self) -> None:
        stored_comparisons = deduplicate_comparisons(self._database.read_comparisons())
        self._comparisons: list[Comparison] = []
        self._rater_comparisons: list[Comparison] = []
        self._answered_keys: set[tuple[str, ...]] = set()
        self._appearance_counts = np.zeros(len(self._image_names))
        for comparison in self._select_relevant(stored_comparisons):
            self._register_comparison(comparison)
        self._agreement = compute_agreement(self._comparisons)

    def _register_comparison(self, comparison: Comparison) -> None:
        self._comparisons.append(comparison)
        self._appearance_counts[self._find_indices(comparison.image_names)] += 1
        if comparison.rater.casefold() == self.rater.casefold():
            self._rater_comparisons.append(comparison)
            self._answered_keys.add(sort_sides(comparison.image_names))

    def _find_indices(self, names: Iterable[str]) -> list[int]:
        """Return the indices of those `names` that are still in the directory."""
        return [self._indices_by_name[name] for name in names if name in self._indices_by_name]

    def _iterate_candidates(self, pending_names: Sequence[str]) -> Iterator[Sequence[int]]:
        """Yield the image indices of candidate questions, in order of preference."""
        image_count = len(self._image_names)
        question_index = len(self._rater_comparisons) + (1 if pending_names else 0)
        if (question_index + 1) % SHARED_QUESTION_INTERVAL == 0:
            shared_rng = _create_rng(self.attribute, "", question_index)
            yield shared_rng.choice(image_count, self.images_per_question, replace=False).tolist()
        rng = _create_rng(self.attribute, self.rater, question_index)
        counts = self._appearance_counts + rng.random(image_count)  # the noise breaks ties
        counts[self._find_indices(pending_names)] += 1
        indices = [
            index for index in counts.argsort().tolist() if index not in self._unreadable_indices
        ]
        if self._rate_image:
            for partner in self._partner_ranker.rank_partners(indices, self._rate_image_at):
                yield rng.permutation([indices[0], partner]).tolist()
        yield from iterate_all_questions(
            indices, self.images_per_question, self._unreadable_indices, rng
        )

    def _load_question(self, indices: Sequence[int]) -> AnnotationQuestion | None:
        images = []
        for index in indices:
            if (image := self._read_image(index)) is None:
                return None
            images.append(image)
        image_names = tuple(self._image_names[index] for index in indices)
        return AnnotationQuestion(image_names, tuple(images))

    def _rate_image_at(self, index: int) -> RatingMoments | None:
        image = self._read_image(index)
        return self._rate_image(image) if self._rate_image and image is not None else None

    def _read_image(self, index: int) -> UInt8Image | None:
        """Return the image at `index`, or mark it as unreadable and return None."""
        try:
            return read_photo(self.directory / self._image_names[index], DISPLAY_SIZE).srgb
        except FacedialError as error:
            logger.warning("Skipping an unreadable image: %s", error)
            self._unreadable_indices.add(index)
            return None


def _create_rng(attribute: str, rater: str, question_index: int) -> np.random.Generator:
    seed = compute_hash([f"{attribute}\n{rater}".casefold().encode()])
    return np.random.default_rng([int(seed, 16), question_index])
