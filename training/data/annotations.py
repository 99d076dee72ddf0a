"""Collected comparisons and triplets, as row indices of the dataset that they are about."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.annotation.comparisons import filter_by_attribute
from app.annotation.loading import read_comparison_files, validate_image_names
from app.common.arrays import IndexArray
from app.common.csv_table import normalize_image_name


class AnnotatedRows(NamedTuple):
    """The answers to n questions.

    Attributes:
        rows: The dataset rows that each question showed, of shape (n, images per question).
        scores: 1 if the first candidate won, 0.5 for a tie and 0 if it lost, of shape (n,).
        splits: The split that each answer is marked with, of shape (n,).
    """

    rows: IndexArray
    scores: NDArray[np.float32]
    splits: NDArray[np.str_]


def read_annotated_rows(
    directory: Path,
    image_names: Sequence[str],
    file_names: Sequence[str],
    *,
    attribute: str,
    images_per_question: int,
) -> AnnotatedRows:
    """Read the answers about `attribute` that show `images_per_question` images.

    Args:
        directory: The dataset's directory, against which relative `file_names` are resolved.
        image_names: The name of each row's image.
        file_names: CSV files or comparison databases.
        attribute: The attribute whose answers are kept.
        images_per_question: 2 for comparisons, or 3 for triplets.
    """
    rows_by_name = {normalize_image_name(name): row for row, name in enumerate(image_names)}
    all_answers = read_comparison_files([directory / name for name in file_names])
    answers = filter_by_attribute(all_answers, attribute, images_per_question)
    validate_image_names(answers, rows_by_name, directory)
    rows = [[rows_by_name[name] for name in answer.image_names] for answer in answers]
    return AnnotatedRows(
        rows=np.array(rows, int).reshape(-1, images_per_question),
        scores=np.array([answer.score for answer in answers], np.float32),
        splits=np.array([answer.split for answer in answers], str),
    )
