"""A differentiable version of the application's renderer. A test keeps the two equal.

Images have shape (n, 3, side, side) and values from 0 to 1. Fields have shape
(n, fields, side, side), in the channel order of their layout.
"""

import torch
from torch import Tensor

from app.rendering.fields import (
    COLOR_FIELDS,
    DETAIL_SIGMA,
    FLOW_FIELDS,
    FULL_IMAGE_LAYOUT,
    HEAD_LAYOUT,
    FieldLayout,
    compute_min_saturation,
    compute_shadow_basis,
)
from training.engine.image_ops import apply_gaussian_blur, compute_luma
from training.models.layers import warp_image


def render_edit(images: Tensor, fields: Tensor, layout: FieldLayout) -> Tensor:
    """Return the images after the shading and the warp of `fields`."""
    return warp_image(apply_shading(images, fields, layout), compute_pixel_flow(fields, layout))


def apply_shading(images: Tensor, fields: Tensor, layout: FieldLayout) -> Tensor:
    """Return the images after the color change of `fields`, without the warp."""
    planes = _clamp_fields(fields, layout)
    if layout.name == FULL_IMAGE_LAYOUT.name:
        offsets = torch.cat([planes[name] for name in COLOR_FIELDS], 1)
        return (images + planes["gain"] * images + offsets).clamp(0, 1)
    luma = compute_luma(images)
    highpass = luma - apply_gaussian_blur(luma, DETAIL_SIGMA * get_pixels_per_unit(layout))
    if layout == HEAD_LAYOUT:
        saturation = planes["saturation"].maximum(compute_min_saturation(planes["gain"]))
        change = planes["gain"] * images + saturation * (images - luma)
        change = change + planes["lift"] * compute_shadow_basis(luma, highpass)
    else:
        change = planes["crease"] * luma + planes["detail"] * highpass
    return (images + change).clamp(0, 1)


def compute_pixel_flow(fields: Tensor, layout: FieldLayout) -> Tensor | None:
    """Return the flow in pixels, of shape (n, 2, side, side), or None if the layout has none."""
    if FLOW_FIELDS[0] not in layout.limits:
        return None
    planes = _clamp_fields(fields, layout)
    return torch.cat([planes[name] for name in FLOW_FIELDS], 1) * get_pixels_per_unit(layout)


def get_pixels_per_unit(layout: FieldLayout) -> float:
    """Return the number of grid cells per unit of face coordinates."""
    return layout.size / (2 * layout.window.half_width)


def _clamp_fields(fields: Tensor, layout: FieldLayout) -> dict[str, Tensor]:
    planes = zip(layout.limits.items(), fields.split(1, 1), strict=True)
    return {name: plane.clamp(*limits) for (name, limits), plane in planes}
