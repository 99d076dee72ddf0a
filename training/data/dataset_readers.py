"""Reads a dataset's table from its `labels.csv`, a public dataset's own lists, or its file names.

A table's rows are keyed by their line number in the source file. Rows that come from no line have
negative keys, for which error messages name no line.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from app.common.csv_table import IMAGE_COLUMN, CsvTable, normalize_image_name, read_csv_table
from app.common.errors import FileFormatError, InputError, format_exception_summary
from app.imaging.discovery import find_images_recursively

LABELS_FILE = "labels.csv"
TEST_INTERVAL = 8  # one row in this many is a test row, if a dataset has no split of its own
UTKFACE_NAME_PATTERN = re.compile(r"(\d{1,3})_(?:([01]?)_([0-4]?)_|\d?_)\d{14,17}\D")
UTKFACE_GENDERS = {"0": "male", "1": "female"}
UTKFACE_GROUPS = {"0": "white", "1": "black", "2": "asian", "3": "indian", "4": "other"}
SCUT_LIST_DIRECTORY = Path("train_test_files", "split_of_60%training and 40%testing")
CELEBA_SPLITS = {"0": "train", "1": "val", "2": "test"}
CELEBA_HEADER_LINE = 2


def read_dataset_table(directory: Path, *, include_unlisted: bool = False) -> CsvTable:
    """Return one row per image of the dataset in `directory`.

    Args:
        directory: A directory of images, in any layout of `TABLE_READERS` or without labels.
        include_unlisted: Whether images that the labels omit get rows without labels.
    """
    if not directory.is_dir():
        raise InputError(f"The dataset {directory} is not a directory")
    marker = next((name for name in TABLE_READERS if (directory / name).is_file()), None)
    if marker is None:
        table = _read_file_names(directory)
    else:
        table = TABLE_READERS[marker](directory, directory / marker)
        if include_unlisted:
            _add_unlisted_images(table, directory)
    if not table.rows:
        raise InputError(f"There are no images in {directory}")
    return table


def _add_unlisted_images(table: CsvTable, directory: Path) -> None:
    listed_names = {*map(normalize_image_name, table.get_texts(IMAGE_COLUMN))}
    unlisted_names = [
        name for name in find_images_recursively(directory) if name not in listed_names
    ]
    first_key = min([0, *table.rows]) - 1
    for offset, name in enumerate(unlisted_names):
        table.rows[first_key - offset] = {IMAGE_COLUMN: name}


def _read_file_names(directory: Path) -> CsvTable:
    """List the images. UTKFace's names hold labels, though a few lack the gender or the group."""
    rows = [{IMAGE_COLUMN: name} for name in find_images_recursively(directory)]
    matches = [UTKFACE_NAME_PATTERN.match(Path(row[IMAGE_COLUMN]).name) for row in rows]
    if all(matches):
        for index, (row, match) in enumerate(zip(rows, filter(None, matches), strict=True)):
            row["age"] = match[1]
            row["split"] = _assign_split(index)
            row["gender"] = UTKFACE_GENDERS.get(match[2], "")
            row["group"] = UTKFACE_GROUPS.get(match[3], "")
    return _create_table(directory, rows)


def _read_labels_file(directory: Path, path: Path) -> CsvTable:
    return read_csv_table(path)


def _read_scut(directory: Path, path: Path) -> CsvTable:
    """Read SCUT-FBP5500. A name starts with A or C (Asian or Caucasian), then F or M."""
    rows = (
        {
            IMAGE_COLUMN: f"Images/{name}",
            "attractiveness": score,
            "split": split,
            "group": "asian" if name.startswith("A") else "white",
            "gender": "female" if name[1:2] == "F" else "male",
        }
        for split in ("train", "test")
        for name, score in _read_fields(path.with_stem(split), field_count=2).values()
    )
    return _create_table(path.parent, rows)


def _read_celeba(directory: Path, path: Path) -> CsvTable:
    """Read CelebA: a count, the attributes' names, then one image per line with 1 or -1 each."""
    lines = _read_fields(path)
    header = [IMAGE_COLUMN, *map(str.lower, lines.get(CELEBA_HEADER_LINE, []))]
    image_directory = "Img/img_align_celeba" if (directory / "Img").is_dir() else "img_align_celeba"
    partitions: dict[str, str] = {}
    for subdirectory in ("", "Eval"):
        partition_path = directory / subdirectory / "list_eval_partition.txt"
        if partition_path.is_file():
            for name, partition in _read_fields(partition_path, field_count=2).values():
                partitions[name] = partition
    table = CsvTable(path, {})
    for line_number, fields in lines.items():
        if line_number <= CELEBA_HEADER_LINE:
            continue
        if len(fields) != len(header):
            message = f"there are {len(fields)} values, not {len(header)}"
            raise table.create_error(line_number, message)
        row = dict(zip(header, fields, strict=True))
        row[IMAGE_COLUMN] = f"{image_directory}/{fields[0]}"
        row["split"] = CELEBA_SPLITS.get(partitions.get(fields[0], ""), "train")
        table.rows[line_number] = row
    return table


def _read_cacd(directory: Path, path: Path) -> CsvTable:
    """Read CACD. All images of one person share a split."""
    try:
        metadata = loadmat(path, simplify_cells=True)["celebrityImageData"]
        columns = [np.atleast_1d(metadata[key]).tolist() for key in ("name", "age", "identity")]
    except (OSError, ValueError, KeyError, MatReadError, NotImplementedError) as error:
        raise FileFormatError(f"Cannot read {path}: {format_exception_summary(error)}") from error
    rows = (
        {IMAGE_COLUMN: f"CACD2000/{name}", "age": str(age), "split": _assign_split(int(identity))}
        for name, age, identity in zip(*columns, strict=True)
    )
    return _create_table(path, rows)


def _read_omi(directory: Path, path: Path) -> CsvTable:
    """Read the mean ratings of One Million Impressions."""
    table = read_csv_table(path, ["stimulus"])
    for index, row in enumerate(table.rows.values()):
        row[IMAGE_COLUMN] = f"images/{row['stimulus']}.jpg"
        row["split"] = _assign_split(index)
    return table


# The first of these files that exists in a dataset's directory selects the reader.
TABLE_READERS: dict[str, Callable[[Path, Path], CsvTable]] = {
    LABELS_FILE: _read_labels_file,
    f"{SCUT_LIST_DIRECTORY.as_posix()}/train.txt": _read_scut,
    "list_attr_celeba.txt": _read_celeba,
    "Anno/list_attr_celeba.txt": _read_celeba,
    "celebrity2000_meta.mat": _read_cacd,
    "attribute_means.csv": _read_omi,
}


def _assign_split(index: int) -> str:
    return "test" if index % TEST_INTERVAL == TEST_INTERVAL - 1 else "train"


def _create_table(source_path: Path, rows: Iterable[dict[str, str]]) -> CsvTable:
    return CsvTable(source_path, {-number: row for number, row in enumerate(rows, 1)})


def _read_fields(path: Path, field_count: int | None = None) -> dict[int, list[str]]:
    """Return the whitespace-separated fields of each non-empty line, by line number."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise FileFormatError(f"Cannot read {path}: {format_exception_summary(error)}") from error
    fields_by_line = {number: line.split() for number, line in enumerate(lines, 1) if line.strip()}
    for number, fields in fields_by_line.items():
        if field_count and len(fields) != field_count:
            raise FileFormatError(
                f"{path}, line {number}: there are {len(fields)} values, not {field_count}"
            )
    return fields_by_line
