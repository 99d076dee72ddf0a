"""Formats metrics as Markdown, overall and for each gender and group."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from app.common.arrays import BoolMask, FloatArray, IndexArray
from training.data.datasets import ImageDataset
from training.data.pair_sampling import PairList
from training.evaluation import metrics
from training.evaluation.edit_evaluation import EditTrials, LinearCalibration
from training.evaluation.protocol import EvaluationProtocol
from training.evaluation.rating_evaluation import PackRatings

AUDIT_COLUMNS = ("gender", "group")
MIN_GROUP_SIZE = 10
MAX_GROUP_COUNT = 19  # a column with more distinct values does not hold groups


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, without the columns that hold only NaN."""
    rows = list(rows)
    columns = [i for i in range(len(header)) if not all("nan" in row[i] for row in rows)]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line[i] for i in columns)} |" for line in lines)


def format_audit_table(
    header: Sequence[str],
    dataset: ImageDataset,
    rows: IndexArray,
    mask: BoolMask,
    format_cells: Callable[[BoolMask], Sequence[str]],
) -> str:
    """Return a table with a line for all of `rows[mask]`, then one for each gender and group."""
    lines = [
        [name, f"{group_mask.sum():,}", *format_cells(group_mask)]
        for name, group_mask in _iterate_groups(dataset, rows, mask)
    ]
    return format_table(["Rows", "Count", *header], lines)


def format_rating_table(
    dataset: ImageDataset, rows: IndexArray, ratings: PackRatings, labels: FloatArray
) -> str:
    """Return the accuracy and the coverage of the ratings of `rows`."""
    errors = np.abs(ratings.values - labels)
    widths = ratings.high - ratings.low
    is_covered = (ratings.low <= labels) & (labels <= ratings.high)

    def format_cells(mask: BoolMask) -> list[str]:
        values = ratings.values[mask]
        return [
            f"{metrics.compute_correlation(values, labels[mask]):.3f}",
            f"{metrics.compute_correlation(values, labels[mask], use_ranks=False):.3f}",
            f"{errors[mask].mean():.2f}",
            f"{is_covered[mask].mean():.1%}",
            f"{widths[mask].mean():.2f}",
            f"{metrics.compute_correlation(widths[mask], errors[mask]):.2f}",
        ]

    header = ["Spearman", "Pearson", "Mean error", "In the 90% interval", "Its mean width"]
    header.append("Spearman of width and error")
    return format_audit_table(header, dataset, rows, np.isfinite(labels), format_cells)


def format_pair_accuracy(values_by_row: Mapping[int, float], comparisons: PairList) -> str:
    """Return a sentence with the fraction of held-out winners that are rated higher."""
    decided = comparisons.remove_ties()
    differences = np.array([values_by_row[a] - values_by_row[b] for a, b in decided.pairs.tolist()])
    if not len(differences):
        return "No comparison with a winner shows a held-out image."
    scores = np.where(differences == 0, 0.5, (differences > 0) == decided.scores)
    return (
        f"Pair accuracy: {scores.mean():.1%} of {len(scores):,} comparisons with a winner, "
        "each with an image that training never saw."
    )


def format_uncertainty_table(ratings_by_condition: Mapping[str, PackRatings]) -> str:
    """Return the mean interval width and σ under each condition."""
    lines = []
    for name, ratings in ratings_by_condition.items():
        columns = ratings.high - ratings.low, ratings.aleatoric_sigmas, ratings.epistemic_sigmas
        lines.append([name, *(f"{column.mean():.2f}" for column in columns)])
    header = ["Images", "Mean width of the interval", "Aleatoric σ, Elo", "Epistemic σ, Elo"]
    return format_table(header, lines)


def format_group_table(dataset: ImageDataset, trials: EditTrials) -> str:
    """Return the results of PC-GAN's test."""

    def format_cells(mask: BoolMask) -> list[str]:
        accuracy, inception_score, distance = metrics.compute_group_metrics(trials, mask)
        return [f"{accuracy:.1%}", f"{inception_score:.2f}", f"{distance:.1f}"]

    header = ["Accuracy", "IS", "Fréchet distance"]
    mask = np.ones(len(trials.rows), bool)
    return format_audit_table(header, dataset, trials.rows, mask, format_cells)


def format_delivery_table(
    dataset: ImageDataset,
    trials: EditTrials,
    mask: BoolMask,
    protocol: EvaluationProtocol,
    calibration: LinearCalibration,
    gender_names: Sequence[str],
) -> str:
    """Return the EditMetrics of the trials that `mask` selects."""
    index_by_gender = {name: index for index, name in enumerate(gender_names)}
    genders = dataset.table.get_texts("gender")
    gender_labels = np.array([index_by_gender.get(genders[row], -1) for row in trials.rows])
    formats = {
        "Delivered": ".0%",
        "Allowing for the slope": ".0%",
        "Error": ".2f",
        "In order": ".1%",
        "Right direction": ".1%",
        "Same person": ".1%",
        "Same gender": ".1%",
        "Cheeks' L*": ".1f",
        "Their hue, degrees": ".1f",
    }

    def format_cells(group_mask: BoolMask) -> list[str]:
        values = metrics.compute_edit_metrics(
            trials, group_mask, protocol, calibration, gender_labels
        )
        return list(map(format, values, formats.values(), strict=True))

    return format_audit_table(list(formats), dataset, trials.rows, mask, format_cells)


def _iterate_groups(
    dataset: ImageDataset, rows: IndexArray, mask: BoolMask
) -> Iterator[tuple[str, BoolMask]]:
    yield "all", mask
    for column in AUDIT_COLUMNS:
        groups = np.array(dataset.table.get_texts(column))[rows]
        names, counts = np.unique(groups[mask], return_counts=True)
        if len(names) <= MAX_GROUP_COUNT:
            for name in names[(counts >= MIN_GROUP_SIZE) & (names != "")]:
                yield name.replace("|", "/"), mask & (groups == name)
