"""The datasets of a portrait recipe: labeled crops for the raters, and heads for the U-Net."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple, override

import cv2
import numpy as np
import torch
from torch import Tensor

from app.common.arrays import AffineMatrix, Array, FloatArray, IndexArray
from app.common.errors import FileFormatError, InputError
from app.common.filesystem import compute_hash
from app.faces.conditioning import compute_conditioning_maps
from app.faces.face import HEAD_WINDOW, CropWindow, Face
from app.geometry.transforms import create_similarity_transform
from app.inference.unet_generator import GUIDE_PLANES
from training.config.portrait import PortraitDatasetConfig
from training.config.schema import HOLD_OUT_INTERVAL
from training.data.array_cache import UPLOAD_CHUNK_ROWS, CachedArray, split_into_chunks
from training.data.datasets import FaceDataset, get_face_detector
from training.data.face_attributes import ATTRACTIVENESS, ATTRIBUTES, COVARIATES
from training.data.face_batches import UNLABELED
from training.data.slider_dataset import compute_adult_mask

LABEL_NAMES = (*ATTRIBUTES, *COVARIATES)
GROUP_COVARIATES = ("black", "asian", "indian")
TRAINING_WINDOW = CropWindow(1)
MIN_HEAD_EYE_DISTANCE = 88  # pixels: a smaller face has too little detail to teach the U-Net
MAX_HEAD_YAW_DEGREES = 35
# CelebAMask-HQ's 19 labels as background, skin, hair, brows, eyes, mouth interior, lips, glasses.
CLASS_BY_LABEL = np.array([0, 1, 1, 7, 4, 4, 3, 3, 1, 1, 5, 6, 6, 2, 0, 0, 0, 1, 0], np.uint8)


@dataclass(frozen=True, eq=False)
class AlignedFace(Face):
    """A face whose square image, `image_size` pixels wide, already spans `TRAINING_WINDOW`."""

    image_size: int

    @functools.cached_property
    @override
    def to_photo(self) -> AffineMatrix:
        half_size = self.image_size / 2
        return create_similarity_transform(half_size, half_size, half_size)


class HeadArrays(NamedTuple):
    """The cached arrays of a dataset's heads, with the shapes of `HeadDataset`."""

    images: CachedArray
    guides: CachedArray
    classes: CachedArray
    points: CachedArray


class PortraitDataset(FaceDataset):
    """A dataset directory, used as its `[sets.NAME]` table says.

    Attributes:
        fingerprint: A hash of the image names, labels and splits.
        labels: A column for each of `LABEL_NAMES`, with NaN where a label is missing. A face that
            may be a minor's has no label for attractiveness.
    """

    def __init__(
        self, directory: Path, cache_directory: Path, config: PortraitDatasetConfig
    ) -> None:
        super().__init__(directory, cache_directory)
        self.config = config
        if unknown_names := {*config.label_columns, *config.label_factors} - {*LABEL_NAMES}:
            raise InputError(
                f"`sets.{directory.name}` names the labels {sorted(unknown_names)}, but the "
                f"labels are {', '.join(LABEL_NAMES)}"
            )
        self.labels = np.column_stack([self._read_label(name) for name in LABEL_NAMES])
        self._splits = self._assign_splits()
        # The shipped age pack can change, which must not invalidate a checkpoint.
        self.fingerprint = compute_hash(
            [repr((self.names, self._splits.tolist())).encode(), self.labels.tobytes()]
        )
        if np.isfinite(self.labels[:, ATTRACTIVENESS]).any():
            self.labels[~compute_adult_mask(self), ATTRACTIVENESS] = np.nan

    @override
    def get_split_rows(self, split: str, hold_out_interval: int = HOLD_OUT_INTERVAL) -> IndexArray:
        return np.flatnonzero((self._splits == split) & self.is_usable)

    def get_labeled_rows(self, split: str, label_name: str, max_count: int) -> IndexArray:
        """Return at most `max_count` evenly spaced rows of `split` that have the label."""
        rows = self.get_split_rows(split)
        rows = rows[np.isfinite(self.labels[rows, LABEL_NAMES.index(label_name)])]
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), max_count)).round().astype(int)]

    def get_head_rows(self, split: str) -> IndexArray:
        """Return the rows of `split` whose faces are large and frontal enough for the U-Net."""
        rows = self.get_split_rows(split)
        is_selected = [
            (self.config.is_aligned or face.eye_distance >= MIN_HEAD_EYE_DISTANCE)
            and face.yaw_degrees < MAX_HEAD_YAW_DEGREES
            for face in map(self.get_region, rows)
        ]
        return rows[np.array(is_selected, bool)]

    def load_head_arrays(self, size: int) -> HeadArrays:
        """Return each row's head over `TRAINING_WINDOW`, at `size` pixels."""

        def read_face(row: int) -> tuple[Array, Face]:
            image = self.read_image(row)
            face = self.get_region(row)
            if not self.config.is_aligned:
                return image, face
            height, width = image.shape[:2]
            if height != width:
                raise InputError(
                    f"{self.directory / self.names[row]} is {width} × {height} px, but "
                    f"`aligned` = true needs square images"
                )
            resized = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
            return resized, AlignedFace(face.mesh * size / width, size)

        def compute_image(row: int) -> Array:
            image, face = read_face(row)
            if self.config.is_aligned:
                return image
            return face.crop_image(image, TRAINING_WINDOW, size)

        def compute_guides(row: int) -> Array:
            maps = compute_conditioning_maps(get_face_detector(), *read_face(row))[GUIDE_PLANES]
            return TRAINING_WINDOW.crop_from_parent(maps, HEAD_WINDOW).astype(np.float16)

        suffix = f"{size}-{self.config.is_aligned}"
        class_map_hash = compute_hash(
            repr((path.name, path.stat().st_mtime_ns)).encode() for path in self._find_class_maps()
        )
        return HeadArrays(
            images=self.compute_cached_array(f"heads-{suffix}", compute_image),
            guides=self.compute_cached_array(f"guides-{suffix}", compute_guides),
            classes=self.compute_cached_array(
                f"classes-{size}-{class_map_hash}", lambda row: self._read_class_map(row, size // 2)
            ),
            points=self.compute_cached_array(
                f"points-{suffix}", lambda row: read_face(row)[1].points.astype(np.float32)
            ),
        )

    def _find_class_maps(self) -> list[Path]:
        if not (name := self.config.class_map_directory):
            return []
        directory = self.directory.parent / name
        if not (paths := sorted(directory.glob("*.png"))):
            raise InputError(f"`class_maps` is {name!r}, but {directory} holds no PNG files")
        return paths

    def _read_class_map(self, row: int, size: int) -> Array:
        if not self.config.class_map_directory:
            return np.full((size, size), UNLABELED, np.uint8)
        file_name = f"{PurePosixPath(self.names[row]).stem}.png"
        path = self.directory.parent / self.config.class_map_directory / file_name
        label_map: Array | None = None
        if path.is_file() and path.stat().st_size:
            label_map = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if label_map is None or label_map.ndim != 2 or label_map.max() >= len(CLASS_BY_LABEL):
            raise FileFormatError(
                f"The class map {path} must exist, as a grayscale PNG with values from 0 to "
                f"{len(CLASS_BY_LABEL) - 1}"
            )
        return cv2.resize(CLASS_BY_LABEL[label_map], (size, size), interpolation=cv2.INTER_NEAREST)

    def _read_label(self, name: str) -> FloatArray:
        """Read a numeric column, or derive a covariate from the `gender` or `group` column."""
        config = self.config
        column = config.label_columns.get(name, name).lower()
        if name in config.label_columns or column in self.table.columns:
            if column not in self.table.columns:
                raise self.table.create_error(
                    self.table.header_line, f"it needs a column '{column}' for {name}"
                )
            labels = self.read_labels(column, optional=True) * config.label_factors.get(name, 1)
            if name in COVARIATES and ((labels < 0) | (labels > 1)).any():
                raise self.table.create_error(
                    self.table.header_line,
                    f"'{column}' is from {np.nanmin(labels):g} to {np.nanmax(labels):g}, "
                    f"but {name} must be from 0 to 1",
                )
            return labels
        if name == "male":
            genders = np.strings.lower(self.table.get_texts("gender"))
            return np.where(np.isin(genders, ["female", "male"]), genders == name, np.nan)
        if name in GROUP_COVARIATES:
            groups = np.strings.lower(self.table.get_texts("group"))
            return np.where(groups != "", groups == name, np.nan)
        return np.full(len(self), np.nan)

    def _assign_splits(self) -> Array:
        """Hold out rows by a hash of their names, so that adding images moves no row."""
        splits = np.array(self.table.parse_splits(), object)
        if interval := self.config.hold_out_interval:
            keys = (f"{self.directory.name}-{PurePosixPath(name).stem}" for name in self.names)
            buckets = np.array([zlib.crc32(key.encode()) % interval for key in keys])
            is_training = splits == "train"
            if "test" not in splits:
                splits[is_training & (buckets == 1)] = "test"
            splits[is_training & (buckets == 0)] = "val"
        return splits


class LabeledCrops(NamedTuple):
    """The rating crops of all rows that have a label, resident on the training device."""

    crops: Tensor  # uint8 (n, size, size, 3)
    labels: Tensor  # (n, len(LABEL_NAMES)); NaN where a label is missing
    dataset_ids: Tensor  # (n,)
    is_training: Tensor  # (n,); false for validation rows


def load_labeled_crops(
    datasets: Sequence[PortraitDataset], size: int, device: torch.device
) -> LabeledCrops:
    """Return the labeled training and validation rows of `datasets`, cropped to `size` pixels."""
    selections = []
    columns: list[tuple[Array, ...]] = []
    for dataset_id, dataset in enumerate(datasets):
        is_labeled = np.isfinite(dataset.labels).any(axis=1)
        for split in ("train", "val"):
            rows = dataset.get_split_rows(split)
            if len(rows := rows[is_labeled[rows]]):
                selections.append((dataset.load_rating_crops(size), rows))
                labels = dataset.labels[rows].astype(np.float32)
                columns.append(
                    (labels, np.full(len(rows), dataset_id), np.full(len(rows), split == "train"))
                )
    tensors = (torch.from_numpy(np.concatenate(x)).to(device) for x in zip(*columns, strict=True))
    return LabeledCrops(concatenate_rows(selections, device), *tensors)


def concatenate_rows(
    selections: Sequence[tuple[CachedArray, IndexArray]], device: torch.device
) -> Tensor:
    """Return the given rows of each array as one tensor, with no second copy in memory."""
    first_array = selections[0][0]
    shape = (sum(len(rows) for _, rows in selections), *first_array.shape[1:])
    tensor = torch.from_numpy(first_array[[0]]).new_empty(shape, device=device)
    offset = 0
    for array, rows in selections:
        for chunk in split_into_chunks(rows, UPLOAD_CHUNK_ROWS):
            tensor[offset : offset + len(chunk)] = torch.from_numpy(array[chunk])
            offset += len(chunk)
    return tensor
