"""Pairs of faces that differ in one attribute and match in all else, and mean changes of shape.

Each face is edited to its partner's rating, so a discriminator gains nothing from gender, skin
color, pose, glasses, sharpness or the look of a dataset.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from training.data.face_attributes import AGE, ATTRIBUTES, SEGMENTS, compute_segment_fractions
from training.engine.image_ops import apply_depthwise_blur, compute_luma

COVARIATE_WEIGHTS = (7, 5, 4, 3, 5, 4, 1.5, 3)
# For each attribute: how closely each other attribute is matched.
MATCHING_WEIGHTS = ((0, 0, 0.8, 0.5), (2.5, 0, 0.8, 0), (2, 0.5, 0, 0.8), (2, 0, 1, 0))
MEASUREMENT_WEIGHTS = (0.6, 0.4, 0.9, 1.4, 0.7, 0.7, 0.6)
NOSE_TIP, UPPER_LIP, LOWER_LIP, TEMPLES = 1, 13, 14, [234, 454]


def measure_pose(points: Tensor) -> Tensor:
    """Map meshes of shape (n, 468, 2) to yaw, pitch and lip gap, in face coordinates: (n, 3)."""
    nose_offset = points[:, NOSE_TIP] - points[:, TEMPLES].mean(1)
    return torch.cat([nose_offset, (points[:, LOWER_LIP] - points[:, UPPER_LIP])[:, 1:]], 1)


def measure_appearance(images: Tensor) -> Tensor:
    """Return the cheeks' luma, red and blue chroma, and the eyes' log sharpness: (n, 4)."""
    size = images.shape[-1]

    def crop_box(left: float, top: float, right: float, bottom: float) -> Tensor:
        x0, y0, x1, y1 = (round((value + 1) * size / 2) for value in (left, top, right, bottom))
        return images[..., y0:y1, x0:x1]

    cheeks = torch.cat([crop_box(-0.36, 0.11, -0.22, 0.26), crop_box(0.22, 0.11, 0.36, 0.26)], 3)
    color = cheeks.mean((2, 3), keepdim=True)
    luma = compute_luma(color)
    eyes = compute_luma(crop_box(-0.375, -0.14, 0.375, 0.03))
    sharpness = torch.log((eyes - apply_depthwise_blur(eyes, 1)).std((2, 3)) + 1e-3)
    return torch.cat([luma.flatten(1), (color - luma)[:, ::2].flatten(1), sharpness], 1)


def match_pairs(
    values: Tensor, covariates: Tensor, face_weights: Tensor, pair_count: int, min_gap: float
) -> Tensor:
    """Return row indices of shape (about pair_count, 2), balanced over the range of `values`."""
    histogram, edges = np.histogram(values.cpu().numpy(), 12)
    bins = torch.bucketize(values, torch.tensor(edges[1:-1]).to(values))
    weights = (torch.tensor(histogram).to(values)[bins] + 60) ** -0.65
    sources = torch.multinomial(weights * face_weights, 3 * pair_count, replacement=True)
    targets = torch.multinomial(weights, 3 * pair_count, replacement=True)
    is_far = (values[sources] - values[targets]).abs() > min_gap
    sources = sources[is_far][:pair_count]
    targets = targets[is_far][:pair_count]
    use_counts = torch.zeros_like(values)
    partners = []
    for source_rows, target_rows in zip(sources.split(500), targets.split(500), strict=True):
        cost = torch.cdist(covariates[source_rows], covariates).square()
        cost += ((values[target_rows, None] - values) / (0.35 * min_gap)).square()
        cost += 1.5 * torch.log1p(use_counts) + 3 * torch.rand_like(cost)
        partners.append(cost.argmin(1))
        use_counts += torch.bincount(partners[-1], minlength=len(values))
    return torch.stack([sources, torch.cat(partners)], 1)


def standardize_columns(table: Tensor) -> Tensor:
    """Return the z-scores of each column."""
    return (table - table.mean(0)) / table.std(0).clamp(min=1e-6)


def create_pairs(
    values: Tensor,
    covariates: Tensor,
    measurements: Tensor,
    *,
    dataset_columns: Tensor,
    dataset_weights: Tensor,
    is_adult: Tensor,
    pair_counts: Sequence[int],
) -> Tensor:
    """Return rows of (first face, second face, attribute index), for all attributes.

    Args:
        values: Ratings of shape (n, attributes), in slider units.
        covariates: Probabilities of shape (n, covariates).
        measurements: The columns of `measure_pose`, then of `measure_appearance`.
        dataset_columns: One-hot dataset of each face.
        dataset_weights: Relative sampling weight of each face's dataset, of shape (n,).
        is_adult: Shape (n,). Other faces train only the age slider.
        pair_counts: The maximum number of pairs for each attribute.
    """
    measurements = torch.cat([measurements[:, :1].abs(), measurements[:, 1:]], 1)
    common = [
        covariates * values.new_tensor(COVARIATE_WEIGHTS),
        standardize_columns(measurements) * values.new_tensor(MEASUREMENT_WEIGHTS),
        1.2 * dataset_columns,
    ]
    # Dark-skinned, Asian and bearded faces are scarce, so they are drawn more often.
    face_weights = dataset_weights * (
        1 + covariates @ values.new_tensor([0, 1.2, 0.4, 0.6, 0, 0.8, 0, 0])
    )
    pairs = []
    for index, matching_weights in enumerate(MATCHING_WEIGHTS):
        table = torch.cat(
            [*common, standardize_columns(values) * values.new_tensor(matching_weights)], 1
        )
        rows = (values[:, AGE] >= 3 if index == AGE else is_adult).nonzero()[:, 0]
        min_gap = (0.45 if index == AGE else 0.8) * float(values[rows, index].std())
        matched = rows[
            match_pairs(
                values[rows, index], table[rows], face_weights[rows], pair_counts[index], min_gap
            )
        ]
        pairs.append(torch.cat([matched, torch.full_like(matched[:, :1], index)], 1))
    return torch.cat(pairs)


def fit_shape_changes(points: Tensor, values: Tensor, controls: Tensor) -> Tensor:
    """Return the mean displacement of each mesh point over each segment: (segments, 468, 2).

    A regression, and not the partner's own mesh, supervises the flow: the partner's mesh would
    pull every face toward the average one.

    Args:
        points: Meshes of shape (n, 468, 2), in face coordinates.
        values: Ratings of shape (n, attributes).
        controls: Columns that are held constant, such as pose, covariates and dataset.
    """
    fractions = compute_segment_fractions(values)
    segment_attributes = torch.tensor([index for index, _, _ in SEGMENTS], device=values.device)
    changes = []
    for index in range(len(ATTRIBUTES)):
        own = fractions[:, segment_attributes == index]
        others = standardize_columns(values)[:, values.new_tensor(MATCHING_WEIGHTS[index]) > 0]
        design = torch.cat([own, others, controls / (controls.std(0) + 1e-6)], 1).double()
        design = design - design.mean(0)
        gram = design.T @ design + 5 * torch.eye(design.shape[1], device=design.device)
        changes.append(
            torch.linalg.solve(gram, design.T @ points.flatten(1).double())[: own.shape[1]]
        )
    return torch.cat(changes).float().unflatten(1, (-1, 2))
