"""Batches of matched faces for the face editor, drawn on the device with no synchronization."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.data.face_attributes import AGE, ATTRIBUTES, compute_segment_fractions
from training.engine.image_ops import apply_depthwise_blur, compute_luma

UNLABELED = 255
# No field can turn an adult into a child, so only young faces are edited to a child's age.
CHILD_AGE = 16
MAX_SOURCE_AGE_FOR_CHILD = 27


class HeadDataset(NamedTuple):
    """Aligned heads over face coordinates -1 to 1, resident on the training device."""

    images: Tensor  # uint8 (n, size, size, 3)
    guides: Tensor  # float16 (n, 5, 128, 128)
    classes: Tensor  # uint8 (n, size / 2, size / 2); UNLABELED where a head has no class map
    points: Tensor  # (n, 468, 2)
    values: Tensor  # (n, attributes), in slider units
    elo_ratings: Tensor  # (n, attributes)
    covariates: Tensor  # (n, covariates): probabilities
    pairs: Tensor  # rows of (first face, second face, attribute index)
    shape_changes: Tensor  # (segments, 468, 2)


class HeadBatch(NamedTuple):
    """Rows i and i + batch / 2 form a pair. Each is edited to the rating of the other."""

    images: Tensor
    guides: Tensor
    classes: Tensor
    points: Tensor  # (batch, 1, 468, 2)
    point_flow: Tensor  # the expected flow at those points
    covariates: Tensor
    attribute_mask: Tensor  # one-hot (batch, attributes)
    source_values: Tensor
    target_values: Tensor
    target_elo_ratings: Tensor
    sample_weights: Tensor  # 0 for an edit that is not trained


def draw_pair_noise(batch_size: int, channel_count: int, device: torch.device) -> Tensor:
    """Return uniform noise from -1 to 1 that is equal in both halves of the batch."""
    noise = 2 * torch.rand(batch_size // 2, channel_count, 1, 1, device=device) - 1
    return noise.repeat(2, 1, 1, 1)


def augment_pairs(images: Tensor) -> Tensor:
    """Change the light, sharpness and grain of both faces of each pair alike."""
    noise = draw_pair_noise(len(images), 8, images.device)
    gain, white_balance, gamma, gray, blur, grain = noise.split([1, 3, 1, 1, 1, 1], 1)
    images = images ** torch.exp(0.22 * gamma) * torch.exp(
        0.18 * gain - 0.07 + 0.06 * white_balance
    )
    size = images.shape[-1]
    blurred = torch.where(
        blur > 0.92,
        apply_depthwise_blur(images, size / 200),
        apply_depthwise_blur(images, size / 450),
    )
    images = torch.where(blur > 0.8, blurred, images)
    images = images + 0.06 * (grain - 0.7).clamp(min=0) * torch.randn_like(images[:, :1])
    return torch.where(gray > 0.88, compute_luma(images), images).clamp(0, 1)


def sample_head_batch(dataset: HeadDataset, batch_size: int) -> HeadBatch:
    """Draw `batch_size` / 2 pairs, mirror each face at random, and augment them."""
    device = dataset.pairs.device
    pairs = dataset.pairs[torch.randint(len(dataset.pairs), (batch_size // 2,), device=device)]
    rows = pairs[:, :2].T.flatten()
    partner_rows = rows.roll(batch_size // 2)
    attribute_mask = (
        pairs[:, 2:].repeat(2, 1) == torch.arange(len(ATTRIBUTES), device=device)
    ).float()
    source_values = dataset.values[rows]
    target_values = torch.lerp(source_values, dataset.values[partner_rows], attribute_mask)
    change = compute_segment_fractions(target_values) - compute_segment_fractions(source_values)
    point_flow = -torch.einsum("bs,spc->bpc", change, dataset.shape_changes)
    landmarks = torch.stack([dataset.points[rows] - point_flow, point_flow], 1)

    is_flipped = torch.rand(batch_size, 1, 1, 1, device=device) < 0.5
    planes = (
        dataset.images[rows].permute(0, 3, 1, 2).contiguous(),
        dataset.guides[rows].float(),
        dataset.classes[rows][:, None],
    )
    images, guides, classes = (torch.where(is_flipped, x.flip(-1), x) for x in planes)
    signs = 1 - 2 * is_flipped.float()
    guides[:, :1] *= signs
    landmarks[..., :1] *= signs
    is_trained = (target_values[:, AGE] >= CHILD_AGE) | (
        source_values[:, AGE] <= MAX_SOURCE_AGE_FOR_CHILD
    )
    return HeadBatch(
        images=augment_pairs(images / 255),
        guides=guides,
        classes=classes[:, 0].long(),
        points=landmarks[:, :1],
        point_flow=landmarks[:, 1:],
        covariates=dataset.covariates[rows],
        attribute_mask=attribute_mask,
        source_values=source_values,
        target_values=target_values,
        target_elo_ratings=dataset.elo_ratings[partner_rows],
        sample_weights=is_trained.float(),
    )


def crop_randomly(images: Tensor, half_width: float, jitter: float, y_center: float) -> Tensor:
    """Crop at whole-pixel offsets, equal in both halves of the batch, so texture is not resampled.

    `half_width`, `jitter` and `y_center` are in face coordinates.
    """
    batch_size, channel_count, _, size = images.shape
    side = round(half_width * size)
    offsets = 1 - half_width + jitter * draw_pair_noise(batch_size, 2, images.device)[..., 0, 0]
    offsets[:, 1] += y_center
    offsets = (offsets * size / 2).round().clamp(0, size - side).long()
    indices = offsets[..., None] + torch.arange(side, device=images.device)
    rows = images.gather(2, indices[:, 1, None, :, None].expand(-1, channel_count, -1, size))
    return rows.gather(3, indices[:, 0, None, None, :].expand(-1, channel_count, side, -1))
