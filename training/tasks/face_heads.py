"""Rates the U-Net's training heads, and matches them in pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.errors import InputError
from app.faces.face import INNER_FACE_WINDOW
from app.models.manifest import Scale
from training.config.portrait import FaceEditorConfig
from training.data import face_pairs
from training.data.face_attributes import AGE, ATTRIBUTES
from training.data.face_batches import HeadDataset
from training.data.portrait_dataset import PortraitDataset, concatenate_rows
from training.data.slider_dataset import compute_adult_mask
from training.engine.stage import StageSpec
from training.models.face_rater import CROP_SIZE, FaceRater
from training.tasks.face_labels import INFERENCE_BATCH_SIZE

MIN_ADULT_COUNT = 4


@torch.no_grad()
def create_head_dataset(
    config: FaceEditorConfig,
    datasets: Sequence[PortraitDataset],
    rater: FaceRater,
    scales: Mapping[str, Scale],
    spec: StageSpec,
) -> HeadDataset:
    """Load the training heads of `datasets` onto the device, with their ratings and pairs.

    Raises:
        InputError: If fewer than `MIN_ADULT_COUNT` heads are rated as adults.
    """
    device = spec.device
    rows = [dataset.get_head_rows("train") for dataset in datasets]
    arrays = [dataset.load_head_arrays(config.image_size) for dataset in datasets]
    images, guides, classes, points = (
        concatenate_rows([*zip(column, rows, strict=True)], device)
        for column in zip(*arrays, strict=True)
    )
    output_chunks = []
    appearance_chunks = []
    for chunk in images.split(INFERENCE_BATCH_SIZE):
        heads = chunk.permute(0, 3, 1, 2) / 255
        crops = _crop_inner_faces(heads)
        output_chunks.append((rater(crops) + rater(crops.flip(-1))) / 2)
        appearance_chunks.append(face_pairs.measure_appearance(heads))
    elo_ratings, covariate_logits = torch.cat(output_chunks).tensor_split([len(ATTRIBUTES)], 1)
    covariates = covariate_logits.sigmoid()
    columns = zip(ATTRIBUTES, elo_ratings.T.cpu().numpy(), strict=True)
    values = elo_ratings.new_tensor(
        np.column_stack([scales[name].convert_to_units(x) for name, x in columns])
    )

    adult_masks = [compute_adult_mask(x)[x_rows] for x, x_rows in zip(datasets, rows, strict=True)]
    is_adult = torch.from_numpy(np.concatenate(adult_masks)).to(device)
    is_adult &= values[:, AGE] >= config.adult_age
    if (adult_count := int(is_adult.sum())) < MIN_ADULT_COUNT:
        raise InputError(
            f"{adult_count} training heads are adults rated at least `editor.adult_age` = "
            f"{config.adult_age:g}, but the U-Net needs at least {MIN_ADULT_COUNT}"
        )
    dataset_ids = torch.from_numpy(np.repeat(range(len(datasets)), [len(x) for x in rows])).to(
        device
    )
    dataset_columns = functional.one_hot(dataset_ids).float()
    dataset_weights = values.new_tensor([dataset.config.weight for dataset in datasets])
    pose = face_pairs.measure_pose(points)
    measurements = torch.cat([pose, torch.cat(appearance_chunks)], 1)
    torch.manual_seed(spec.seed)  # a resumed run must draw the same pairs
    pairs = face_pairs.create_pairs(
        values,
        covariates,
        measurements,
        dataset_columns=dataset_columns,
        dataset_weights=dataset_weights[dataset_ids],
        is_adult=is_adult,
        pair_counts=config.pair_counts,
    )
    controls = torch.cat([pose, pose[:, :1].abs(), covariates, dataset_columns], 1)
    return HeadDataset(
        images=images,
        guides=guides,
        classes=classes,
        points=points,
        values=values,
        elo_ratings=elo_ratings,
        covariates=covariates,
        pairs=pairs,
        shape_changes=face_pairs.fit_shape_changes(points, values, controls),
    )


def _crop_inner_faces(heads: Tensor) -> Tensor:
    """Return the rater's input for heads that span face coordinates -1 to 1."""
    half_size = heads.shape[-1] / 2
    left = round((1 - INNER_FACE_WINDOW.half_width) * half_size)
    top = left + round(INNER_FACE_WINDOW.center_y * half_size)
    side = round(2 * INNER_FACE_WINDOW.half_width * half_size)
    crops = heads[..., top : top + side, left : left + side]
    return functional.interpolate(crops, CROP_SIZE, mode="bilinear", antialias=True)
