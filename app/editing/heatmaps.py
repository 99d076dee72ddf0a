"""Heatmaps over a region: the evidence for its rating, and the uncertainty of its edit."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from app.common.arrays import AffineMatrix, Array, UInt8Image
from app.common.errors import ModelError
from app.editing.composition import compose_region_edit
from app.editing.sliders import get_initial_slider_state
from app.editing.state import EditState, RegionId
from app.faces.face import HEAD_WINDOW, Region
from app.geometry.resampling import resample_square
from app.geometry.transforms import convert_to_opencv_affine, create_similarity_transform
from app.inference.preprocessing import convert_to_model_input
from app.inference.rating import run_rating_head
from app.inference.region_analyzer import RegionAnalyzer
from app.models.slider_pack import SliderPack
from app.rendering.renderer import Renderer

HEATMAP_SIZE = 256
CROP_OFFSETS = np.array([-3, -1, 1, 3]) / 32  # of the rating window: one cell of a 4 x 4 map
MAX_UNCERTAINTY_LEVELS = 30  # the difference between two 8-bit edits that maps to 1


class Heatmap(NamedTuple):
    """`values` from 0 to 1, shape (HEATMAP_SIZE, HEATMAP_SIZE), with a transform to the photo."""

    values: Array
    to_photo: AffineMatrix


def compute_grad_cam(analyzer: RegionAnalyzer, name: str) -> Heatmap:
    """Return Grad-CAM (Selvaraju et al. 2017) for the side of the scale that the rating is on.

    Raises:
        ModelError: If the rating network of attribute `name` has no Grad-CAM output.
    """
    pack = analyzer.packs[name]
    size = pack.manifest.rating_size
    to_photo = _create_heatmap_transform(analyzer.region)
    total = np.zeros((HEATMAP_SIZE, HEATMAP_SIZE), np.float32)
    for attention, crop_to_photo in _iterate_attention_maps(analyzer, pack):
        matrix = convert_to_opencv_affine(np.linalg.inv(to_photo) @ crop_to_photo)
        total += cv2.warpAffine(cv2.resize(attention, (size, size)), matrix, total.shape)
    evidence = cv2.GaussianBlur(total * np.sign(total.sum()), (0, 0), HEATMAP_SIZE / 80).clip(min=0)
    return Heatmap(evidence / (evidence.max() or 1), to_photo)


def compute_uncertainty_map(
    analyzer: RegionAnalyzer, region_id: RegionId, name: str, edit_state: EditState
) -> Heatmap:
    """Return the difference between the edits that start at each end of the rating's interval."""
    rating = analyzer.get_rating(name)
    sliders = edit_state.get_sliders(region_id)
    state = sliders.get(name) or get_initial_slider_state(analyzer, name)
    to_photo = _create_heatmap_transform(analyzer.region)
    crop = resample_square(analyzer.image, to_photo, HEATMAP_SIZE)
    renderer = Renderer(crop, np.linalg.inv(to_photo))

    def render_from_start(start: float) -> Array:
        edit = compose_region_edit(
            analyzer,
            {**sliders, name: replace(state, start=start)},
            edit_state.get_strengths(region_id),
            edit_state.strokes,
        )
        return renderer.render_edits([edit] if edit else [])

    difference = cv2.absdiff(render_from_start(rating.low), render_from_start(rating.high))
    levels = cv2.GaussianBlur(difference.mean(axis=2, dtype=np.float32), (0, 0), 1.5)
    return Heatmap((levels / MAX_UNCERTAINTY_LEVELS).clip(0, 1), to_photo)


def colorize_heatmap(heatmap: Heatmap) -> UInt8Image:
    """Return an RGBA overlay that is transparent at 0, and runs from purple to yellow above it."""
    bgr = cv2.applyColorMap((60 + 195 * heatmap.values).astype(np.uint8), cv2.COLORMAP_INFERNO)
    alpha = (190 * np.tanh(2.5 * heatmap.values)).astype(np.uint8)
    return np.dstack([bgr[..., ::-1], alpha])


def _iterate_attention_maps(
    analyzer: RegionAnalyzer, pack: SliderPack
) -> Iterator[tuple[Array, AffineMatrix]]:
    """Yield signed Grad-CAM maps, each with the transform from its rating crop to the photo."""
    region = analyzer.region
    size = pack.manifest.rating_size
    from_crop = region.rating_window.create_pixel_transform(size)
    if pack.unet_models:
        _, _, attention = run_rating_head(pack, pack.unet_models.trunk, analyzer.inputs)
        yield attention, region.to_photo @ from_crop
        return
    # A convolutional network's map is only a few cells wide, so several shifted crops are rated.
    for x, y in itertools.product(2 * region.rating_window.half_width * CROP_OFFSETS, repeat=2):
        crop_to_photo = region.to_photo @ create_similarity_transform(1, x, y) @ from_crop
        crop = resample_square(analyzer.image, crop_to_photo, size)
        _, _, *maps = pack.rating_model(image=convert_to_model_input(crop))
        if not maps:
            raise ModelError(
                f"The {pack.attribute.name} pack is too old to show what its rating is based on: "
                "its rating network has no Grad-CAM output"
            )
        yield maps[0], crop_to_photo


def _create_heatmap_transform(region: Region) -> AffineMatrix:
    return np.asarray(region.to_photo @ HEAD_WINDOW.create_pixel_transform(HEATMAP_SIZE))
