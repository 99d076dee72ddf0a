"""The face U-Net's supervised losses, and the priors that keep its edits photographic."""

import torch
from torch import Tensor
from torch.nn import functional

from app.rendering.frame_fields import FIELD_LIMITS
from training.data.face_attributes import AGE
from training.data.face_batches import UNLABELED, HeadBatch
from training.engine.image_ops import compute_luma, resize_planes
from training.models.face_renderer import FaceFields
from training.models.face_unet import FaceFeatures

GRAYING_AGES = (42, 82)
PENALTY_NAMES = (
    "segmentation",
    "covariates",
    "shape",
    "graying",
    "checkerboard",
    "tone",
    "detail",
    "cheek_tone",
    "blotches",
    "skin_saturation",
    "makeup",
    "flow",
    "strain",
    "overshoot",
    "clipping",
)


def compute_zone_mean(field: Tensor, zone: Tensor) -> Tensor:
    """Return each image's mean of `field`, weighted by `zone`."""
    return (field * zone).sum((1, 2, 3)) / (zone.sum((1, 2, 3)) + 1)


def measure_checkerboard(field: Tensor) -> Tensor:
    """Return the energy of the 2 × 2 pattern that a pixel shuffle can leave, over 8 × 8 blocks."""
    phases = functional.pixel_unshuffle(field, 2)
    top_left, top_right, bottom_left, bottom_right = phases.split(1, 1)
    # A ramp adds the same offset between phases as a stripe does, so only the diagonal pattern
    # counts in full.
    diagonal = functional.avg_pool2d(top_left + bottom_right - top_right - bottom_left, 4)
    stripes = functional.avg_pool2d(phases - phases.mean(1, keepdim=True), 16)
    return diagonal.square().mean() + stripes.square().mean()


def compute_graying_error(
    batch: HeadBatch, features: FaceFeatures, linear_fields: dict[str, Tensor]
) -> Tensor:
    """Return how far the hair's mean fields lie from graying linearly over GRAYING_AGES.

    Half-lightened black hair looks less real than either end, so the adversarial loss alone
    leaves it black.
    """
    hair = functional.avg_pool2d(features.hair_gate.detach(), 8)
    level = (
        compute_zone_mean(functional.avg_pool2d(compute_luma(batch.images), 8), hair)
        .clamp(0.02, 0.98)
        .logit()
    )
    start, end = GRAYING_AGES
    source, target = (
        ((x[:, AGE] - start) / (end - start)).clamp(0, 1)
        for x in (batch.source_values, batch.target_values)
    )
    change = target - source
    expected_tone = change * torch.where(change > 0, -level, level + 1.3).clamp(0, 2.4)
    tone_error = compute_zone_mean(linear_fields["hair_tone"], hair) - expected_tone
    saturation_error = compute_zone_mean(
        linear_fields["hair_saturation"], hair
    ) + 2.5 * change.clamp(min=0)
    return (hair.mean((1, 2, 3)) * (tone_error.square() + 0.3 * saturation_error.square())).mean()


def compute_penalties(
    batch: HeadBatch,
    features: FaceFeatures,
    linear_fields: dict[str, Tensor],
    fields: FaceFields,
    shaded: Tensor,
) -> dict[str, Tensor]:
    """Return the unweighted supervised losses and the priors that keep an edit photographic."""
    cross_entropy = functional.cross_entropy(
        features.class_logits, batch.classes, ignore_index=UNLABELED, reduction="none"
    )
    point_flow = functional.grid_sample(
        linear_fields["flow"], batch.points, align_corners=False
    ).movedim(1, -1)
    flow = linear_fields["flow"]
    size = flow.shape[-1]
    x, y, eye_distance, _, outline_distance = resize_planes(batch.guides, size).split(1, 1)
    skin_tone = functional.avg_pool2d(features.skin_gate * linear_fields["skin_tone"], 8)
    skin_saturation = functional.avg_pool2d(linear_fields["skin_saturation"], 2)
    cheeks = ((x.abs() - 0.3).abs() < 0.12) & ((y - 0.18).abs() < 0.1)
    is_beardless_zone = (y < 0.3) & (outline_distance > 0.05)
    age_change = (batch.target_values - batch.source_values)[:, AGE].view(-1, 1, 1, 1)
    # Only aging may darken the eyelids, and only the age slider the brows.
    is_makeup_zone = (age_change <= 0) & (eye_distance < torch.where(age_change < 0, 0.08, 0.2))
    return {
        "segmentation": cross_entropy.sum() / (batch.classes != UNLABELED).sum().clamp(min=1),
        "covariates": functional.binary_cross_entropy_with_logits(
            features.covariate_logits, batch.covariates
        ),
        "shape": (
            (point_flow - batch.point_flow).square().mean((1, 2, 3)) * batch.sample_weights
        ).mean(),
        "graying": compute_graying_error(batch, features, linear_fields),
        "checkerboard": measure_checkerboard(linear_fields["skin_tone"])
        + 2 * measure_checkerboard(features.hair_gate),
        "tone": fields.tone.square().mean(),
        "detail": fields.detail.square().mean(),
        "cheek_tone": compute_zone_mean(skin_tone, cheeks).square().mean(),
        "blotches": (functional.avg_pool2d(skin_tone * is_beardless_zone, 3, 1)).square().mean(),
        "skin_saturation": (skin_saturation * is_beardless_zone).square().mean(),
        "makeup": (skin_tone.clamp(max=0) * is_makeup_zone).square().mean(),
        "flow": flow.square().mean(),
        "strain": torch.stack(
            [(size / 2 * flow.diff(dim=dim)).square().mean() for dim in (2, 3)]
        ).sum(),
        "overshoot": torch.stack(
            [
                (field - field.clamp(*FIELD_LIMITS[name])).square().mean()
                for name, field in linear_fields.items()
            ]
        ).sum(),
        "clipping": (shaded - shaded.clamp(0, 1)).square().mean(),
    }
