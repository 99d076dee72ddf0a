"""Trains the regressor that measures edits, on labels and independently of the rating network."""

from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import Array
from training.config.schema import EvaluatorConfig
from training.data.array_cache import ConcatImageDataset
from training.data.augmentation import augment_batch
from training.engine.device import copy_to_device
from training.engine.optimization import create_adamw_optimizer
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Step
from training.engine.trainer import Trainer
from training.models.regressor import Regressor

LEARNING_RATE = 1e-3
WEIGHT_DECAY = 0.05
LOSS_WEIGHTS = {"value": 1, "group": 0.3, "gender": 0.2}


class RegressorBatch(NamedTuple):
    """Augmented images with their three targets."""

    images: Tensor
    values: Tensor
    group_indices: Tensor
    gender_indices: Tensor


class RegressorTask(LossTask[RegressorBatch]):
    """The regressor and its losses. `train_regressor` describes the arguments."""

    def __init__(
        self,
        config: EvaluatorConfig,
        images: ConcatImageDataset,
        values: Array,
        *,
        group_edges: Array,
        genders: Array,
        is_face: bool,
        spec: StageSpec,
    ) -> None:
        self.network = Regressor(config, load_pretrained=not spec.is_resumed)
        self.network.label_moments[:] = torch.tensor([values.mean(), values.std() + 1e-6])
        self.network.to(spec.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        gender_names = np.unique(genders[genders != ""])
        if len(gender_names) == 2:
            self.network.gender_names = gender_names.tolist()
        self._images = images
        self._is_face = is_face
        self._device = spec.device
        group_indices = np.digitize(values, group_edges, right=True)
        gender_indices = np.isin(genders, gender_names[1:]).astype(np.float32)
        self._targets = (values.astype(np.float32), group_indices, gender_indices)
        # Under uniform sampling, rare groups would never be predicted.
        weights = np.bincount(group_indices)[group_indices] ** -0.5
        self._probabilities = weights / weights.sum()
        super().__init__(
            batch_size=config.batch_size,
            models={"network": self.network},
            optimizer=create_adamw_optimizer(
                self.network, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY
            ),
            loss_weights=LOSS_WEIGHTS,
        )

    @override
    def sample_batch(self, step: Step) -> RegressorBatch:
        indices = step.rng.choice(len(self._images), self.batch_size, p=self._probabilities)
        images = self._images.load_images(indices, self._device)
        return RegressorBatch(
            augment_batch(images, self.network.image_size, is_face=self._is_face),
            *(copy_to_device(targets[indices], self._device) for targets in self._targets),
        )

    @override
    def compute_losses(self, batch: RegressorBatch, step: Step) -> dict[str, Tensor]:
        values, group_logits, gender_logits, _ = self.network(batch.images)
        mean, std = self.network.label_moments
        losses = {
            "value": functional.l1_loss(values, (batch.values - mean) / std),
            "group": functional.cross_entropy(group_logits, batch.group_indices),
        }
        if self.network.gender_names:
            losses["gender"] = functional.binary_cross_entropy_with_logits(
                gender_logits, batch.gender_indices
            )
        return losses


def train_regressor(
    config: EvaluatorConfig,
    images: ConcatImageDataset,
    values: Array,
    *,
    group_edges: Array,
    genders: Array,
    is_face: bool,
    spec: StageSpec,
) -> Regressor:
    """Train or resume a regressor, and return it frozen.

    Args:
        config: The `[judge]` table.
        images: The training crops.
        values: Each image's value, in the slider's units.
        group_edges: The bounds between the groups that it classifies.
        genders: Each image's gender, or "". If there are exactly two, it also classifies them, to
            detect an edit that changes the apparent gender.
        is_face: Whether mirroring and color changes preserve the attribute.
        spec: The stage's checkpoint, length and device.
    """
    torch.manual_seed(spec.seed)
    task = RegressorTask(
        config, images, values, group_edges=group_edges, genders=genders, is_face=is_face, spec=spec
    )
    Trainer(spec).fit(task)
    return task.network.eval().requires_grad_(False)
