"""Infers a recipe for a user's directory from the answers or the labels in it."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.annotation.agreement import compute_agreement
from app.annotation.comparisons import Comparison, filter_by_attribute, slugify_attribute
from app.annotation.csv_format import PAIR_COLUMNS, TRIPLET_COLUMNS
from app.annotation.database import COMPARISONS_SUFFIX
from app.annotation.loading import read_comparison_files
from app.common.arrays import Array
from app.common.csv_table import IMAGE_COLUMN, CsvTable, NoHeaderError, read_csv_table
from app.common.errors import FacedialError, InputError
from app.imaging.decoding import read_photo
from app.models.manifest import AGE
from training.config.loader import RecipeTable, get_template_path, merge_tables, read_recipe_table
from training.data.dataset_readers import LABELS_FILE, read_dataset_table
from training.data.datasets import get_face_detector
from training.data.slider_dataset import defines_units

SUBJECT_SAMPLE_COUNT = 20
SUBJECT_SAMPLE_SIZE = 1024  # pixels
MIN_FACE_FRACTION = 0.7
EPOCH_COUNT = 15
RATING_STEP_RANGE = (150, 4000)
UNITLESS_KNOTS = (0, 3.5, 6.5, 10)
NON_ATTRIBUTE_COLUMNS = {IMAGE_COLUMN, "split", "gender", "group", "stimulus"}

logger = logging.getLogger(__name__)


def infer_recipe(
    directory: Path, *, attribute: str = "", answer_paths: Sequence[Path] = (), subject: str = ""
) -> RecipeTable:
    """Return a slider's recipe for comparisons or labels, or a search pack's for triplets.

    Args:
        directory: The user's images. The recipe's data directory is its parent.
        attribute: What to learn. By default, the only attribute in the answers or labels.
        answer_paths: Files of comparisons or triplets. By default, those in `directory`.
        subject: "faces" or "pictures". By default, it is decided from a sample of the images.
    """
    answer_paths = answer_paths or _find_answer_files(directory)
    answers = read_comparison_files(answer_paths)
    table = read_dataset_table(directory, include_unlisted=bool(answer_paths))
    attribute = attribute.strip() or _find_only_attribute(directory, answers, table)
    subject = subject or _detect_subject(directory, table)
    file_names = [os.path.abspath(path) for path in answer_paths]
    comparisons = filter_by_attribute(answers, attribute, len(PAIR_COLUMNS))
    triplets = filter_by_attribute(answers, attribute, len(TRIPLET_COLUMNS))
    if used_answers := comparisons or triplets:
        agreement = compute_agreement(used_answers)
        logger.info("%s answers about %s. %s", f"{len(used_answers):,}", attribute, agreement)
    if triplets and not comparisons:
        return _create_search_recipe(directory, attribute, subject, file_names)
    return _create_slider_recipe(
        directory,
        attribute,
        subject,
        file_names if comparisons else [],
        labels=table.parse_numbers(attribute.lower(), optional=bool(comparisons)),
        comparison_count=len(comparisons),
    )


def _create_search_recipe(
    directory: Path, attribute: str, subject: str, file_names: list[str]
) -> RecipeTable:
    changes = {
        "subject": {
            "name": slugify_attribute(attribute),
            "title": _format_title(attribute),
            "description": f"Pictures like those of {directory.name}.",
        },
        "relative": {"triplets": file_names},
        "vae": {"sets": {directory.name: 1}},
    }
    return merge_tables(read_recipe_table(get_template_path(f"search-{subject}")), changes)


def _create_slider_recipe(
    directory: Path,
    attribute: str,
    subject: str,
    file_names: list[str],
    *,
    labels: Array,
    comparison_count: int,
) -> RecipeTable:
    is_partial = comparison_count > 0
    has_units = defines_units(labels, is_partial=is_partial)
    knots, decimals = [*UNITLESS_KNOTS], 1
    if has_units:
        knots, decimals = _choose_knots(labels, is_partial=is_partial)
    span = knots[-1] - knots[0]
    name = slugify_attribute(attribute)
    if name == AGE and not (has_units and subject == "faces"):
        name = f"my_{AGE}"  # the pack named age decides who is an adult, so it must give years
    template = read_recipe_table(get_template_path(f"slider-{subject}"))
    images_per_epoch = 2 * comparison_count or len(labels)
    step_count = EPOCH_COUNT * images_per_epoch / template["rating"]["batch"]
    changes = {
        "attribute": {
            "name": name,
            "title": _format_title(attribute),
            "description": f"Learned from the pictures of {directory.name}.",
            "unit": "" if has_units else "of 10",
            "decimals": decimals,
            "knots": knots,
            "adults_only": subject == "faces" and "attractiv" in name,
        },
        "rating": {
            "sets": [directory.name],
            "column": attribute.lower(),
            "comparisons": file_names,
            "steps": int(np.clip(step_count, *RATING_STEP_RANGE)),
            "tie_margin": span / 50 if has_units else 0,
        },
        "head": {"sources": [{"set": directory.name}], "gap": [span / 10, span / 2]},
    }
    return merge_tables(template, changes)


def _format_title(attribute: str) -> str:
    return attribute[0].upper() + attribute[1:]


def _find_answer_files(directory: Path) -> list[Path]:
    """Return the Compare page's databases, and each CSV file with a header of answers."""
    paths = sorted(directory.glob(f"*{COMPARISONS_SUFFIX}"))
    for path in sorted(directory.glob("*.csv", case_sensitive=False)):
        if path.name.startswith("."):
            continue
        try:
            table = read_csv_table(
                path, PAIR_COLUMNS, TRIPLET_COLUMNS, [IMAGE_COLUMN], ["stimulus"]
            )
        except NoHeaderError as error:
            logger.warning("Skipped: %s", error)
            continue
        if set(PAIR_COLUMNS) <= set(table.columns) or set(TRIPLET_COLUMNS) <= set(table.columns):
            paths.append(path)
    return paths


def _find_only_attribute(directory: Path, answers: Sequence[Comparison], table: CsvTable) -> str:
    if answers:
        names = (answer.attribute for answer in answers if answer.attribute)
        choices = [*{name.casefold(): name for name in names}.values()]
    else:
        choices = [column for column in table.columns if column not in NON_ATTRIBUTE_COLUMNS]
    if len(choices) == 1:
        return choices[0]
    if choices:
        raise InputError(f"Name what to learn with --attribute: one of {', '.join(choices)}")
    if answers:
        raise InputError("The answers name no attribute: name it with --attribute NAME")
    raise InputError(
        f"{directory} holds no comparisons, triplets or {LABELS_FILE}. "
        "The app's Compare page collects them."
    )


def _detect_subject(directory: Path, table: CsvTable) -> str:
    """Return "faces" if at least `MIN_FACE_FRACTION` of a sample shows one, else "pictures"."""
    names = table.get_texts(IMAGE_COLUMN)
    has_face = []
    for name in names[:: math.ceil(len(names) / SUBJECT_SAMPLE_COUNT)]:
        try:
            image = read_photo(directory / name, SUBJECT_SAMPLE_SIZE).srgb
        except FacedialError:
            continue  # the dataset's own validation reports the file with its line number
        has_face.append(get_face_detector().detect_centered_face(image) is not None)
    subject = "faces" if has_face and np.mean(has_face) >= MIN_FACE_FRACTION else "pictures"
    logger.info(
        "%d of %d images show a face, so --subject is %s", sum(has_face), len(has_face), subject
    )
    return subject


def _choose_knots(labels: Array, *, is_partial: bool) -> tuple[list[float], int]:
    """Return four evenly spaced knots, and the decimals that resolve about 1% of their span."""
    low = np.nanmin(labels).item()
    high = np.nanmax(labels).item()
    if is_partial:  # a few labels seldom include the extremes
        margin = (high - low) / 4
        low = low - margin if low < 0 else max(low - margin, 0)
        high += margin
    decimals = max(math.ceil(1.5 - math.log10(high - low)), 0)
    if decimals > 3 or max(-low, high) > 1e6:
        raise InputError(f"The labels run from {low:g} to {high:g}: give them in other units")
    return np.linspace(low, high, 4).round(decimals).tolist(), decimals
