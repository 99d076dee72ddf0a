"""Trains the segmenter on pseudo-labels, with hands and objects pasted over the faces."""

import math
from collections.abc import Mapping
from typing import override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import IndexArray
from app.faces.conditioning import CONDITIONING_SIZE
from training.config.schema import SegmentationRecipe
from training.data.array_cache import ConcatImageDataset, split_into_chunks
from training.data.augmentation import apply_random_affine, create_color_jitter
from training.data.datasets import FaceDataset
from training.engine.device import create_autocast
from training.engine.image_ops import apply_gaussian_blur, resize_planes
from training.engine.optimization import create_adamw_optimizer
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Step
from training.engine.trainer import Trainer
from training.models.segmenter import Segmenter
from training.tasks.pseudo_labels import BEARD, HAND, OTHER, compute_pseudo_labels

OCCLUDED_FRACTION = 0.35  # of each batch
RARE_FRACTION = 0.04  # of all heads: those with the largest beards. Half as many have hands
RARE_SAMPLING_WEIGHT = 4
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.02


class SegmentationTask(LossTask[Tensor]):
    """The segmenter and its loss.

    Args:
        recipe: The segmentation recipe.
        heads: Images with eight channels: RGB, and then the five class probabilities.
        spec: The stage's checkpoint and device.
    """

    def __init__(
        self, recipe: SegmentationRecipe, heads: ConcatImageDataset, spec: StageSpec
    ) -> None:
        self._heads = heads
        self._device = spec.device
        beard_indices, self._hand_indices = _find_rare_heads(heads, spec.device)
        weights = np.ones(len(heads))
        weights[[*beard_indices, *self._hand_indices]] = RARE_SAMPLING_WEIGHT
        self._probabilities = weights / weights.sum()
        self.network = Segmenter(pretrained=recipe.pretrained and not spec.is_resumed)
        self.network.to(spec.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        super().__init__(
            batch_size=recipe.batch_size,
            models={"network": self.network},
            optimizer=create_adamw_optimizer(
                self.network, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY
            ),
        )

    @override
    def sample_batch(self, step: Step) -> Tensor:
        indices = step.rng.choice(len(self._heads), self.batch_size, p=self._probabilities)
        batch = apply_random_affine(
            self._heads.load_images(indices, self._device),
            CONDITIONING_SIZE,
            zoom_range=(0.72, 1.1),
            rotation_std=0.1,
            shift_std=0.05,
        )
        count = math.ceil(OCCLUDED_FRACTION * self.batch_size)
        donors = self._heads.load_images(step.rng.choice(self._hand_indices, count), self._device)
        batch[:count] = _paste_occluders(batch[:count], donors)
        batch[:, :3] = create_color_jitter(self.batch_size, self._device)(batch[:, :3])
        return batch

    @override
    def compute_losses(self, batch: Tensor, step: Step) -> dict[str, Tensor]:
        with create_autocast(self._device):
            logits = self.network.compute_logits(batch[:, :3])
        other, skin, hair, beard, hand = batch[:, 3:].unbind(1)
        targets = torch.stack([skin, hair + beard, other + hand], 1)
        pixel_losses = functional.cross_entropy(logits, targets, reduction="none")
        return {"cross_entropy": (pixel_losses * (1 + 2 * beard + 2 * hand)).mean()}


def train_segmenter(
    recipe: SegmentationRecipe, image_counts: Mapping[FaceDataset, int], spec: StageSpec
) -> Segmenter:
    """Train or resume the segmenter on each dataset's first training rows, and return it frozen."""
    selections = []
    for dataset, count in image_counts.items():
        rows = dataset.get_split_rows("train")[:count]
        selections.append((compute_pseudo_labels(dataset, rows), rows))
    torch.manual_seed(spec.seed)
    task = SegmentationTask(recipe, ConcatImageDataset(selections), spec)
    Trainer(spec).fit(task)
    return task.network.eval().requires_grad_(False)


def _find_rare_heads(
    heads: ConcatImageDataset, device: torch.device
) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the heads with the largest areas of beard, and of hand."""
    chunks = split_into_chunks(np.arange(len(heads)), 64)
    areas = torch.cat([heads.load_images(chunk, device)[:, 3:].mean((2, 3)) for chunk in chunks])
    count = math.ceil(RARE_FRACTION * len(heads))
    return (
        areas[:, BEARD].topk(count).indices.cpu().numpy(),
        areas[:, HAND].topk(math.ceil(count / 2)).indices.cpu().numpy(),
    )


def _paste_occluders(heads: Tensor, donors: Tensor) -> Tensor:
    """Paste each donor's hands, or a random blob of its background, over a head and its labels."""
    count = len(heads)
    side = heads.shape[-1]
    donors = apply_random_affine(
        donors, side, zoom_range=(0.6, 1.1), rotation_std=0.5, shift_std=0.22
    )
    noise = resize_planes(torch.randn(count, 1, 5, 5, device=heads.device), side)
    blobs = torch.sigmoid(60 * (apply_gaussian_blur(noise, 6) - 0.7)) * donors[:, 3 + OTHER, None]
    use_hands = torch.rand(count, 1, 1, 1, device=heads.device) < 0.7
    masks = torch.where(use_hands, donors[:, 3 + HAND, None], blobs)
    return torch.lerp(heads, donors, ((masks - 0.4) / 0.3).clamp(0, 1))
