"""Trains the rating network E from pairwise comparisons (PC-GAN, Han et al. 2020, Eqs. 1 to 4)."""

from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import Array
from training.config.schema import RatingConfig
from training.data import augmentation
from training.data.array_cache import ConcatImageDataset, split_into_chunks
from training.data.pair_sampling import PairList
from training.engine.device import copy_to_device, create_autocast
from training.engine.distributed import broadcast_buffers
from training.engine.image_ops import resize_planes
from training.engine.optimization import create_adamw_optimizer
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Step
from training.engine.trainer import Trainer, use_evaluation_mode
from training.models.rating_network import OUTPUT_GAIN, RatingNetwork
from training.tasks.rating_losses import (
    compute_consistency_loss,
    compute_rank_loss,
    compute_uncertainty_loss,
    simulate_comparisons,
)

IMAGES_PER_COMPRESSED_COPY = 3
IMAGES_PER_CORRUPTED_COPY = 5
INFERENCE_BATCH_SIZE = 64

type ValidationPairs = tuple[ConcatImageDataset, PairList]


class RatingBatch(NamedTuple):
    """Augmented images, followed by compressed and by corrupted copies of the first few."""

    images: Tensor
    counts: tuple[int, int, int]  # of the originals, the compressed and the corrupted copies
    targets: Tensor  # a label per original, or a score per consecutive pair of originals


class RatingTask(LossTask[RatingBatch]):
    """The rating network and its losses. `train_rating_network` describes the arguments."""

    def __init__(
        self,
        config: RatingConfig,
        images: ConcatImageDataset,
        supervision: PairList | Array,
        *,
        is_face: bool,
        spec: StageSpec,
        validation: ValidationPairs | None = None,
    ) -> None:
        self._config = config
        self._images = images
        self._supervision = supervision
        self._is_face = is_face
        self._device = spec.device
        self._validation = validation
        self.network = RatingNetwork(
            config, use_mirroring=is_face, load_pretrained=not spec.is_resumed
        )
        self.network.to(spec.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        super().__init__(
            batch_size=config.batch_size,
            models={"network": self.network},
            # With dropout, weight decay is the KL term of Eq. 4.
            optimizer=create_adamw_optimizer(
                self.network, learning_rate=config.learning_rate, weight_decay=config.weight_decay
            ),
            loss_weights={
                "consistency": config.consistency_weight,
                "uncertainty": config.uncertainty_weight,
                "rating_std": 0,
                "sigma": 0,
            },
            extra_state={"pairs": supervision} if isinstance(supervision, PairList) else None,
        )

    @override
    def prepare_step(self, step: Step) -> None:
        if isinstance(self._supervision, PairList):
            self._supervision.acquire_pairs(step.progress, self._rate_training_images)

    @override
    def sample_batch(self, step: Step) -> RatingBatch:
        config = self._config
        rng = step.rng
        if isinstance(self._supervision, PairList):
            pair_indices = rng.integers(len(self._supervision.pairs), size=config.batch_size // 2)
            indices = self._supervision.pairs[pair_indices].ravel()
            targets = self._supervision.scores[pair_indices]
        else:
            image_count = len(self._images)
            indices = rng.choice(image_count, min(config.batch_size, image_count), replace=False)
            targets = self._supervision[indices]
        images = self._images.load_images(indices, self._device)
        images = augmentation.augment_batch(images, config.image_size, is_face=self._is_face)
        if self._is_face:
            images = augmentation.apply_random_degradation(images, rng)
        count = len(indices)
        compressed_count = count // IMAGES_PER_COMPRESSED_COPY if config.consistency_weight else 0
        corrupted_count = count // IMAGES_PER_CORRUPTED_COPY if config.uncertainty_weight else 0
        groups = [images]
        if compressed_count:
            groups.append(augmentation.apply_random_compression(images[:compressed_count], rng))
        if corrupted_count:
            groups.append(augmentation.create_corrupted_copies(images[:corrupted_count], rng))
        return RatingBatch(
            images=torch.cat(groups),
            counts=(count, compressed_count, corrupted_count),
            targets=copy_to_device(targets, self._device, torch.float32),
        )

    @override
    def compute_losses(self, batch: RatingBatch, step: Step) -> dict[str, Tensor]:
        count, compressed_count, corrupted_count = batch.counts
        features = self._compute_features(batch.images)
        means, sigmas = self.network.predict_rating(features[:count])
        losses = {"rank": self._compute_supervised_loss(means, sigmas, batch.targets)}

        # Copies are compared without dropout, so that only the images differ.
        moments = torch.stack(self.network.predict_rating(features, use_dropout=False))
        original, compressed, corrupted = moments.split(list(batch.counts), 1)
        if compressed_count:
            losses["consistency"] = compute_consistency_loss(
                original[0], compressed[0], batch.targets
            )
        if corrupted_count:
            clean = original[:, :corrupted_count]
            losses["uncertainty"] = compute_uncertainty_loss(*corrupted, *clean)
        return losses | {"rating_std": means.std(), "sigma": sigmas.mean()}

    @override
    def compute_validation_metrics(self) -> dict[str, Tensor]:
        if self._validation is None:
            return {}
        images, comparisons = self._validation
        first, second = self._rate_images(images)[comparisons.pairs].T
        is_correct = np.where(comparisons.scores == 1, first > second, first < second)
        return {"pair_accuracy": torch.tensor(is_correct.mean())}

    def _compute_supervised_loss(self, means: Tensor, sigmas: Tensor, targets: Tensor) -> Tensor:
        kind = self._config.loss
        if kind == "regression":  # the baseline without comparisons; the schema requires labels
            labels = np.asarray(self._supervision)
            return functional.l1_loss(means / OUTPUT_GAIN, (targets - labels.mean()) / labels.std())
        if isinstance(self._supervision, PairList):
            first, second = torch.arange(len(means), device=self._device).view(-1, 2).T
            scores = targets
        else:
            first, second, scores = simulate_comparisons(targets, self._config.tie_margin)
        differences = means[first] - means[second]
        return compute_rank_loss(differences, sigmas[first].hypot(sigmas[second]), scores, kind)

    def _compute_features(self, images: Tensor) -> Tensor:
        with create_autocast(self._device):
            return self.network.backbone(images)[-1].float()

    def _rate_training_images(self) -> Array:
        broadcast_buffers(self.network)  # all ranks must acquire the same pairs
        with torch.no_grad(), use_evaluation_mode([self.network]):
            return self._rate_images(self._images)

    def _rate_images(self, dataset: ConcatImageDataset) -> Array:
        ratings = []
        for indices in split_into_chunks(np.arange(len(dataset)), INFERENCE_BATCH_SIZE):
            images = dataset.load_images(indices, self._device)
            features = self._compute_features(resize_planes(images, self._config.image_size))
            ratings.append(self.network.predict_rating(features)[0])
        return torch.cat(ratings).cpu().numpy()


def train_rating_network(
    config: RatingConfig,
    images: ConcatImageDataset,
    supervision: PairList | Array,
    *,
    is_face: bool,
    spec: StageSpec,
    validation: ValidationPairs | None = None,
) -> RatingNetwork:
    """Train or resume the rating network, and return it frozen.

    Args:
        config: The `[rating]` table.
        images: The training crops.
        supervision: A list of comparisons, or a label per image, by which all pairs in a batch
            are compared.
        is_face: Whether mirroring, color changes and degradation preserve the attribute.
        spec: The stage's checkpoint, length and device.
        validation: Held-out crops, and comparisons among them that have a winner.
    """
    torch.manual_seed(spec.seed)
    task = RatingTask(
        config, images, supervision, is_face=is_face, spec=spec, validation=validation
    )
    Trainer(spec).fit(task)
    return task.network.eval().requires_grad_(False)
