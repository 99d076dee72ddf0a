"""Deep feature interpolation (Upchurch et al. 2017), a baseline in PC-GAN's tables."""

import numpy as np
import torch
from torch import Tensor

from app.common.arrays import Array, IndexArray
from training.data.array_cache import split_into_chunks
from training.data.edit_batches import BalancedSampler
from training.engine.device import select_device
from training.engine.image_ops import convert_to_network_input
from training.models.backbones import VggFeatures
from training.models.layers import compute_gradient_penalty

EXAMPLE_COUNT = 200  # from each end of the scale
FEATURE_BATCH_SIZE = 32
STEP_COUNT = 30
LEARNING_RATE = 0.03
SMOOTHNESS_WEIGHT = 0.5


class DeepFeatureInterpolation:
    """Moves an image's VGG features along the direction from low-rated to high-rated images.

    Args:
        sampler: The rated images that define the direction.
        pretrained: Whether to load VGG's ImageNet weights.
    """

    def __init__(self, sampler: BalancedSampler, *, pretrained: bool) -> None:
        self._device = select_device()
        self._network = VggFeatures(pretrained=pretrained).to(self._device)
        order = sampler.values.argsort()
        count = min(EXAMPLE_COUNT, len(order) // 2)
        low_indices = order[:count]
        high_indices = order[-count:]
        low_features = self._compute_mean_features(sampler, low_indices)
        high_features = self._compute_mean_features(sampler, high_indices)
        distance = np.mean(sampler.values[high_indices]) - np.mean(sampler.values[low_indices])
        self._features_per_unit = (high_features - low_features) / float(distance)

    @torch.enable_grad()
    def edit_images(self, images: Tensor, starts: Array, targets: Array) -> Tensor:
        """Optimize images (n, 3, h, w) from `starts` towards `targets`, in the slider's units."""
        offsets = images.new_tensor(targets - starts)[:, None] * self._features_per_unit
        target_features = self._compute_features(images) + offsets
        change = torch.zeros_like(images, requires_grad=True)
        optimizer = torch.optim.Adam([change], LEARNING_RATE)
        for _ in range(STEP_COUNT):
            features = self._compute_features((images + change).clamp(0, 1))
            error = (features - target_features).square().mean() / target_features.square().mean()
            optimizer.zero_grad()
            (error + SMOOTHNESS_WEIGHT * compute_gradient_penalty(change)).backward()
            optimizer.step()
        return (images + change.detach()).clamp(0, 1)

    def _compute_mean_features(self, sampler: BalancedSampler, indices: IndexArray) -> Tensor:
        features = []
        for rows in split_into_chunks(sampler.rows[indices], FEATURE_BATCH_SIZE):
            pixels = sampler.crops.gather_rows(rows, self._device)
            features.append(self._compute_features(convert_to_network_input(pixels)))
        return torch.cat(features).mean(0)

    def _compute_features(self, images: Tensor) -> Tensor:
        return self._network(images)[-1].float().flatten(1)
