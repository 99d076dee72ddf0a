"""Batches of rated images, each with the rating of another image to be edited towards."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import Array, IndexArray
from app.faces.conditioning import CANONICAL_X, compute_skin_tone, create_plain_conditioning_maps
from app.faces.face import CropWindow
from app.faces.segmentation import approximate_segmentation
from app.inference.preprocessing import FULL_IMAGE_TONE
from app.models.manifest import Scale
from app.rendering.fields import SKIN_LAYOUT, FieldLayout, compute_step_weights
from training.config.schema import GeneratorConfig
from training.data.augmentation import create_color_jitter
from training.data.datasets import FaceDataset, ImageDataset, format_window
from training.engine.device import copy_to_device
from training.engine.image_ops import convert_to_network_input

CLASS_BALANCE_EXPONENT = 0.8  # 1 would sample all values equally often, and overfit the rare ones
SCALE_BIN_COUNT = 16
SKIN_PATCH_SIZE = 96
TARGET_CANDIDATE_COUNT = 64


class EditBatch(NamedTuple):
    """The inputs of a generator, and the conditions of its discriminator and its rating loss."""

    images: Tensor
    guides: Tensor
    tones: Tensor
    step_weights: Tensor
    endpoints: Tensor
    source_knot_weights: Tensor  # of a sample from p(y|x): the real image's condition
    target_knot_weights: Tensor  # of the corrupted target T(y'): the edit's condition
    target_ratings: Tensor  # y' on the Elo scale
    target_sigmas: Tensor


class BalancedSampler:
    """The rated rows of one dataset, sampled so that rare values appear more often."""

    def __init__(
        self,
        dataset: ImageDataset,
        rows: IndexArray,
        means: Array,
        sigmas: Array,
        *,
        scale: Scale,
        stage: FieldLayout,
        window: CropWindow,
        use_segmentation: bool,
    ) -> None:
        self.dataset = dataset
        self.rows = rows
        self.means = means
        self.sigmas = sigmas
        self.values = scale.convert_to_units(means)
        bins = np.digitize(self.values, np.histogram_bin_edges(scale.values, SCALE_BIN_COUNT))
        weights = (np.bincount(bins)[bins] + 0.02 * len(bins)) ** -CLASS_BALANCE_EXPONENT
        self._cumulative_weights = np.cumsum(weights)
        crop_size = round(stage.size * window.half_width / stage.window.half_width)
        self.crops = dataset.load_crops(window, crop_size)
        self.is_face = isinstance(dataset, FaceDataset)
        if isinstance(dataset, FaceDataset):
            self._guides = dataset.load_guides(window)
            self._segmentation = dataset.load_segmentation(window) if use_segmentation else None
            self._tones = dataset.compute_cached_array(
                f"tones-{format_window(window)}",
                lambda row: compute_skin_tone(
                    self.crops[row], self._guides[row].astype(np.float32)
                ),
            )

    def sample_indices(self, rng: np.random.Generator, shape: int | tuple[int, int]) -> IndexArray:
        """Return random indices into `rows`."""
        draws = rng.uniform(0, self._cumulative_weights[-1], shape)
        return np.asarray(np.searchsorted(self._cumulative_weights, draws))

    def load_inputs(
        self, indices: IndexArray, device: torch.device
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return uint8 pixels of shape (n, h, w, 3), conditioning maps and skin tones."""
        rows = self.rows[indices]
        pixels = self.crops.gather_rows(rows, device)
        if not self.is_face:
            return pixels, *create_plain_conditioning(convert_to_network_input(pixels))
        guides = self._guides.gather_rows(rows, device)
        if self._segmentation:
            masks = self._segmentation.gather_rows(rows, device)
        else:
            masks = torch.stack(approximate_segmentation(guides.transpose(0, 1)), 1)
        return pixels, torch.cat([guides, masks], 1).float(), self._tones.gather_rows(rows, device)


class EditBatchSampler:
    """Draws the batches of one generator.

    Args:
        stage: The layout of the generator's fields.
        config: The generator's table of the recipe.
        samplers: One for each of `config.sources`.
        knots: The slider's knots, in its units.
        scale: The map from Elo ratings to those units.
        pairs: If given, edits go only between the two images of a pair, in the only sampler.
        compute_skin_mask: Maps conditioning maps to the mask in which the skin stage draws patches.
    """

    def __init__(
        self,
        stage: FieldLayout,
        config: GeneratorConfig,
        samplers: Sequence[BalancedSampler],
        knots: tuple[float, ...],
        scale: Scale,
        *,
        pairs: IndexArray | None = None,
        compute_skin_mask: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.stage = stage
        self.config = config
        self.samplers = samplers
        self.knots = knots
        self._scale = scale
        self._pairs = pairs
        self._compute_skin_mask = compute_skin_mask

    def sample_batch(self, rng: np.random.Generator, device: torch.device) -> EditBatch:
        """Return a random batch from one of the sources."""
        weights = np.array([source.weight for source in self.config.sources])
        sampler = self.samplers[rng.choice(len(weights), p=weights / weights.sum())]
        sources, targets = self._sample_pairs(sampler, rng)
        conditions = [
            *encode_edit_request(self.knots, sampler.values[sources], sampler.values[targets]),
            self._sample_knot_weights(sampler, sources, rng),
            self._sample_knot_weights(sampler, targets, rng),
            sampler.means[targets],
            sampler.sigmas[targets],
        ]
        pixels, guides, tones = sampler.load_inputs(sources, device)
        if self.stage == SKIN_LAYOUT and self._compute_skin_mask:
            skin_mask = self._compute_skin_mask(guides[..., ::2, ::2])[:, :1]
            pixels, guides = _sample_skin_patches(pixels, guides, skin_mask)
        images = convert_to_network_input(pixels).contiguous()
        if sampler.is_face:
            images, guides, tones = _augment_faces(images, guides, tones)
        tensors = (copy_to_device(array, device, torch.float32) for array in conditions)
        return EditBatch(images, guides, tones, *tensors)

    def _sample_pairs(
        self, sampler: BalancedSampler, rng: np.random.Generator
    ) -> tuple[IndexArray, IndexArray]:
        """Return source and target indices whose values differ by `config.change_range`."""
        count = self.config.batch_size
        if self._pairs is not None:
            sources, targets = rng.permuted(rng.choice(self._pairs, count), axis=1).T
            return sources, targets
        sources = sampler.sample_indices(rng, count)
        candidates = sampler.sample_indices(rng, (count, TARGET_CANDIDATE_COUNT))
        changes = np.abs(sampler.values[candidates] - sampler.values[sources, None])
        range_distances = np.abs(changes - changes.clip(*self.config.change_range))
        return sources, candidates[range(count), range_distances.argmin(axis=1)]

    def _sample_knot_weights(
        self, sampler: BalancedSampler, indices: IndexArray, rng: np.random.Generator
    ) -> Array:
        """Corrupt ratings by PC-GAN's Eq. 6, and return their weights of shape (n, knots)."""
        sigmas = self.config.corruption * sampler.sigmas[indices]
        values = self._scale.convert_to_units(rng.normal(sampler.means[indices], sigmas))
        return np.stack([np.interp(values, self.knots, row) for row in np.eye(len(self.knots))], -1)


def encode_edit_request(
    knots: Sequence[float], starts: Array, targets: Array
) -> tuple[Array, Array]:
    """Return each edit's step weights, and its start and target scaled from -1 to 1."""
    endpoints = np.interp(np.column_stack([starts, targets]), (knots[0], knots[-1]), (-1, 1))
    return compute_step_weights(knots, starts, targets), endpoints


def create_plain_conditioning(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the constant conditioning maps and tones for a batch of whole images."""
    maps = create_plain_conditioning_maps(images.shape[-1])
    guides = copy_to_device(maps, images.device, images.dtype)
    tone = copy_to_device(FULL_IMAGE_TONE, images.device, images.dtype)
    return guides.expand(len(images), -1, -1, -1), tone.expand(len(images), -1)


def _augment_faces(images: Tensor, guides: Tensor, tones: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Apply color jitter, offset the canonical coordinates, and mirror half of the faces."""
    count = len(images)
    apply_color_jitter = create_color_jitter(count, images.device)
    images = apply_color_jitter(images)
    tones = apply_color_jitter(tones[..., None, None])[..., 0, 0]
    # Without this offset, the discriminator would memorize where the atlas lands.
    guides[:, :2] += 0.008 * torch.randn(count, 2, 1, 1, device=images.device)
    is_mirrored = torch.rand(count, 1, 1, 1, device=images.device) < 0.5
    images = torch.where(is_mirrored, images.flip(3), images)
    guides = torch.where(is_mirrored, guides.flip(3), guides)
    guides[:, CANONICAL_X] *= torch.where(is_mirrored[:, 0], -1, 1)
    return images, guides, tones


def _sample_skin_patches(
    pixels: Tensor, guides: Tensor, skin_mask: Tensor
) -> tuple[Tensor, Tensor]:
    """Crop one patch per face, preferring skin. `skin_mask` has half the side of `guides`."""
    zoom = pixels.shape[1] // guides.shape[-1]
    side = SKIN_PATCH_SIZE // zoom
    coverage = functional.avg_pool2d(skin_mask, side // 2, 1)
    corners = torch.multinomial(coverage.flatten(1) ** 2 + 1e-6, 1)[:, 0].tolist()
    pixel_patches = []
    guide_patches = []
    for image, maps, corner in zip(pixels, guides, corners, strict=True):
        y, x = (2 * index for index in divmod(corner, coverage.shape[-1]))
        pixel_patches.append(image[y * zoom :, x * zoom :][:SKIN_PATCH_SIZE, :SKIN_PATCH_SIZE])
        guide_patches.append(maps[:, y : y + side, x : x + side])
    return torch.stack(pixel_patches), torch.stack(guide_patches)
