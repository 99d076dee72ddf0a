"""Masks from 0 to 1 that confine a face edit, and the color normalization of network inputs."""

import torch
from torch import Tensor

from app.faces.conditioning import CANONICAL_Y, FACE_SIGNED_DISTANCE, SKIN_MASK
from app.rendering.fields import HEAD_LAYOUT, SKIN_LAYOUT, FieldLayout
from training.engine.image_ops import apply_gaussian_blur, compute_luma

CREASE_SIGMA = 8.0  # pixels; broader shading than this belongs to the head generator
# The centers and radii of brows and nostrils on the average face. Their edges are not creases.
EXCLUDED_ELLIPSES = (((0.27, -0.18), (0.22, 0.065)), ((0, 0.26), (0.16, 0.075)))


def apply_smoothstep(x: Tensor, start: float, end: float) -> Tensor:
    """Return exactly 0 up to `start`, exactly 1 from `end`, and a cubic in between."""
    t = ((x - start) / (end - start)).clamp(0, 1)
    return t * t * (3 - 2 * t)


def normalize_by_skin(image: Tensor, tone: Tensor) -> Tensor:
    """Return log color relative to the skin tone, which cancels exposure and complexion."""
    return torch.log((image + 0.1) / (tone[..., None, None] + 0.1))


def compute_local_contrast(image: Tensor) -> Tensor:
    """Return the compressed contrast of luma against its surroundings."""
    luma = compute_luma(image)
    surround = apply_gaussian_blur(luma, CREASE_SIGMA)
    return torch.asinh(12 * (luma - surround) / (surround + 0.05))


def compute_bare_skin_mask(image: Tensor, guides: Tensor, tone: Tensor) -> Tensor:
    """Select pixels near the cheeks' lightness that have their hue or are inside the face."""
    color = normalize_by_skin(image, tone)
    lightness = compute_luma(color)
    same_hue = apply_smoothstep((color - lightness).norm(dim=1, keepdim=True), 0.2, 0.1)
    inside = apply_smoothstep(guides[:, FACE_SIGNED_DISTANCE, None], -0.03, 0.03)
    return (
        apply_smoothstep(lightness, -0.8, -0.4)
        * torch.maximum(same_hue, inside)
        * guides[:, SKIN_MASK, None]
    )


def compute_editable_mask(guides: Tensor, layout: FieldLayout) -> Tensor:
    """Select the area in which the discriminator's outputs count."""
    if layout == HEAD_LAYOUT:
        return compute_skin_mask(guides) + compute_hair_mask(guides)
    return (
        compute_crease_mask(guides)[:, :1]
        if layout == SKIN_LAYOUT
        else torch.ones_like(guides[:, :1])
    )


def compute_skin_mask(guides: Tensor) -> Tensor:
    """Select the face, ears and neck, without eyes and teeth."""
    x, y, person, eye_distance, mouth_distance, _, bare, _ = guides.split(1, 1)
    head = apply_smoothstep(_compute_norm(x / 1.05, (y - 0.03) / 1.2), 1, 0.8)
    foreground = apply_smoothstep(person, 0.55, 0.95) * apply_smoothstep(bare, 0.3, 0.8)
    return (
        head
        * foreground
        * apply_smoothstep(eye_distance, 0.015, 0.05)
        * apply_smoothstep(mouth_distance, 0, 0.025)
    )


def compute_non_scalp_mask(guides: Tensor) -> Tensor:
    """Exclude the scalp, because a generator would draw hair on a bald head."""
    below_brows = apply_smoothstep(guides[:, CANONICAL_Y, None], -0.05, 0.2)
    return torch.maximum(
        below_brows, apply_smoothstep(guides[:, FACE_SIGNED_DISTANCE, None], -0.02, 0.08)
    )


def compute_highlight_attenuation(image: Tensor) -> Tensor:
    """Return a factor that keeps nearly white skin from clipping."""
    return 1 - 0.7 * apply_smoothstep(apply_gaussian_blur(compute_luma(image), 1), 0.75, 0.93)


def compute_face_mask(guides: Tensor) -> Tensor:
    """Select the inside of the face outline."""
    return apply_smoothstep(guides[:, FACE_SIGNED_DISTANCE, None], -0.03, 0.05)


def compute_hair_mask(guides: Tensor) -> Tensor:
    """Select hair, with a gradual falloff towards the window's edge."""
    x, y, person, eye_distance, mouth_distance, _, _, hair = guides.split(1, 1)
    window = (
        apply_smoothstep(x.abs(), 1.22, 0.85)
        * apply_smoothstep(y, -1.23, -1)
        * apply_smoothstep(y, 1.23, 0.75)
    )
    foreground = apply_smoothstep(person, 0.35, 0.85) * apply_smoothstep(hair, 0.2, 0.8)
    return (
        window
        * foreground
        * apply_smoothstep(eye_distance, 0.015, 0.05)
        * apply_smoothstep(mouth_distance, 0, 0.025)
    )


def compute_refined_hair_masks(image: Tensor, guides: Tensor) -> tuple[Tensor, Tensor]:
    """Return the hair without much lighter edge pixels, and the opaque part of that mask."""
    mask, lightness = compute_hair_mask(guides), torch.log(compute_luma(image) + 0.05)
    total, area = (x.mean((2, 3), keepdim=True) for x in (lightness * mask, mask))
    lighter = apply_smoothstep(lightness - total / (area + 1e-4), 0.2, 0.8)
    near_skin = apply_smoothstep(apply_gaussian_blur(guides[:, SKIN_MASK, None], 4), 0.02, 0.3)
    edge = torch.maximum(apply_smoothstep(apply_gaussian_blur(mask, 3), 0.97, 0.75), near_skin)
    mask = mask * (1 - lighter * edge)
    return mask, apply_smoothstep(apply_gaussian_blur(mask, 2), 0.45, 0.95) * (1 - lighter) * (
        1 - 0.7 * near_skin
    )


def compute_flow_mask(guides: Tensor) -> Tensor:
    """Select the face and a margin, without any object that occludes it."""
    x, y, _, eye_distance, _, inside, bare, hair = guides.split(1, 1)
    head = apply_smoothstep(_compute_norm(x / 1.1, (y + 0.02) / 1.19), 1, 0.72)
    covered = apply_gaussian_blur(
        apply_smoothstep(inside, 0.03, 0.08) * apply_smoothstep(bare + hair, 0.6, 0.3), 4
    )
    flow = (
        head
        * apply_smoothstep(inside, -0.2, 0)
        * apply_smoothstep(eye_distance, 0.02, 0.16)
        * apply_smoothstep(covered, 0.55, 0.05)
    )
    return flow * (
        0.1 + 0.9 * apply_smoothstep(y, -0.05, 0.3)
    )  # moving brows would bend beside fixed eyes


def compute_crease_mask(guides: Tensor) -> Tensor:
    """Select the bare skin of the face and neck, with one plane per field of the skin layout."""
    x, y, person, eye_distance, mouth_distance, inside, bare, _ = guides.split(1, 1)
    neck = (
        apply_smoothstep(y, 0.5, 0.7)
        * apply_smoothstep(y, 1.23, 1.08)
        * apply_smoothstep(x.abs(), 0.55, 0.38)
    )
    skin = torch.maximum(apply_smoothstep(inside, -0.05, 0.05), neck) * apply_smoothstep(
        bare, 0.45, 0.9
    )
    skin = (
        skin
        * apply_smoothstep(eye_distance, 0.012, 0.04)
        * apply_smoothstep(mouth_distance, 0.008, 0.05)
    )
    skin = skin * apply_smoothstep(person, 0.55, 0.95)
    for (center_x, center_y), (width, height) in EXCLUDED_ELLIPSES:
        distance = _compute_norm((x.abs() - center_x) / width, (y - center_y) / height)
        skin = skin * (0.2 + 0.8 * apply_smoothstep(distance, 0.7, 1.3))
    return torch.cat([skin, skin * apply_smoothstep(mouth_distance, 0.05, 0.11)], 1)


def _compute_norm(x: Tensor, y: Tensor) -> Tensor:
    return (x.square() + y.square()).sqrt()
