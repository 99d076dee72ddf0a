"""Counts the faces in each class of the under-18 rule, by UTKFace's age labels.

Only a face that is classed as an adult gets an adults-only rating without a stated age. Choose the
thresholds of `app.inference.age_policy` with `--split val`, which also prints other candidates.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from app.faces.detector import FaceDetector
from app.imaging.decoding import read_photo
from app.inference.age_policy import AgeClass, classify_age, compute_minor_probability, is_adult
from app.inference.rating import predict_rating
from app.models.manifest import AGE
from app.models.registry import load_slider_packs
from app.models.slider_pack import SliderPack

TEENAGER_RANGE = range(13, 18)
ADULT_RANGE = range(30, 46)
AGE_RANGES = (range(13), TEENAGER_RANGE, range(18, 30), ADULT_RANGE, range(46, 121))
CANDIDATE_THRESHOLDS = (0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2)


class ClassifiedFace(NamedTuple):
    """The labels of one face, and what the rule makes of its age rating."""

    age: int
    gender: str
    group: str
    rated_age: float
    minor_probability: float
    age_class: AgeClass


def classify_faces(directory: Path, split: str, pack: SliderPack) -> Iterator[ClassifiedFace]:
    """Yield each row of `split` in `directory`/labels.csv in which a face is detected."""
    detector = FaceDetector()
    scale = pack.manifest.scale
    with (directory / "labels.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    for row in rows:
        image = read_photo(directory / row["image"]).srgb
        if face := detector.detect_centered_face(image):
            rating = predict_rating(pack, image, face)
            yield ClassifiedFace(
                age=int(row["age"]),
                gender=row["gender"],
                group=row["group"],
                rated_age=rating.value,
                minor_probability=compute_minor_probability(rating, scale),
                age_class=classify_age(rating, scale),
            )


def format_fraction(flags: Sequence[bool]) -> str:
    """Format the number of true `flags`, their total, and the percentage."""
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})" if flags else "none"


def print_row(*cells: str) -> None:
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(cells)} |")


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_classes_by_age(faces: Sequence[ClassifiedFace]) -> None:
    """Print each class's share of each age range, beside the share that is rated 18 or more."""
    print_header("Age", "Adult", "May be a minor", "Clearly a child", "Rated 18 or more")
    for ages in AGE_RANGES:
        subset = [face for face in faces if face.age in ages]
        print_row(
            f"{ages[0]} to {ages[-1]}",
            *(format_fraction([face.age_class is each for face in subset]) for each in AgeClass),
            format_fraction([is_adult(face.rated_age) for face in subset]),
        )


def print_classes_by_group(faces: Sequence[ClassifiedFace]) -> None:
    """Print the rates that the rule is judged by, for each gender and group."""
    print_header("Rows", "13 to 17, open", "30 to 45, open", "18 or more, clearly a child")
    genders = sorted({face.gender for face in faces})
    groups = sorted({face.group for face in faces})
    for label in ("all", *genders, *groups):
        subset = [face for face in faces if label in ("all", face.gender, face.group)]
        print_row(
            label,
            *(
                format_fraction([f.age_class is AgeClass.ADULT for f in subset if f.age in ages])
                for ages in (TEENAGER_RANGE, ADULT_RANGE)
            ),
            format_fraction([f.age_class is AgeClass.CHILD for f in subset if is_adult(f.age)]),
        )


def print_candidate_thresholds(faces: Sequence[ClassifiedFace]) -> None:
    """Print the faces that other values of `MAX_ADULT_PROBABILITY` would leave open."""
    print_header("Threshold", "13 to 17, open", "30 to 45, open")
    for threshold in CANDIDATE_THRESHOLDS:
        print_row(
            f"{threshold:g}",
            *(
                format_fraction([f.minor_probability <= threshold for f in faces if f.age in ages])
                for ages in (TEENAGER_RANGE, ADULT_RANGE)
            ),
        )
    max_probability = max(face.minor_probability for face in faces if is_adult(face.age))
    print(f"\nThe highest probability of being under 18 among adults is {max_probability:.3f}.")


def main() -> None:
    """Print the tables for one split."""
    parser = argparse.ArgumentParser("python -m benchmarks.age_lock", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="the parent of utkface/")
    parser.add_argument("--split", choices=("test", "val"), default="test", help="(default: test)")
    parser.add_argument("--pack", type=Path, help="an age pack to use in place of the shipped one")
    arguments = parser.parse_args()
    directory = arguments.data / "utkface"
    if not (directory / "labels.csv").is_file():
        parser.error(f"DATA is {arguments.data}, but it has no utkface/labels.csv")
    pack = load_slider_packs([arguments.pack] if arguments.pack else [])[AGE]
    faces = list(classify_faces(directory, arguments.split, pack))
    print(f"{len(faces)} detected faces in the {arguments.split} rows of {directory}")
    print_classes_by_age(faces)
    print_classes_by_group(faces)
    if arguments.split == "val":
        print_candidate_thresholds(faces)
