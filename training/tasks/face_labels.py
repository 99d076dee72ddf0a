"""Trains the face rater, the calibrator and the judge on labeled crops."""

from collections.abc import Callable
from typing import Any, override

import torch
from timm.optim import param_groups_layer_decay  # type: ignore[attr-defined]
from torch import Tensor, nn

from training.config.portrait import FaceRaterConfig, FaceRegressorConfig, LabelTrainingConfig
from training.data.face_attributes import ATTRIBUTES
from training.data.portrait_dataset import LabeledCrops
from training.engine.optimization import OptimizerWrapper
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Step
from training.engine.trainer import Trainer
from training.models.face_rater import FaceRater
from training.models.face_regressor import FaceRegressor
from training.tasks.face_label_losses import (
    compute_rater_losses,
    compute_regressor_losses,
    convert_labels_to_logits,
    standardize_labels,
)

WARMUP_FRACTION = 0.07
MAX_GRADIENT_NORM = 1.0
DATASET_SIZE_EXPONENT = -0.2  # of a row's sampling weight, which favors the small datasets
MAX_VALIDATION_COUNT = 256
INFERENCE_BATCH_SIZE = 64


class LabeledCropTask(LossTask[Tensor]):
    """Minimizes a network's losses over random rows of `data`. A batch is a tensor of rows.

    Args:
        network: Its first outputs rise with `ATTRIBUTES`.
        parameter_groups: The network's parameters, as `torch.optim` takes them.
        config: The network's table of the recipe.
        data: The labeled crops.
        targets: The labels on the scale that the losses use, one row per crop.
        compute_crop_losses: Maps crops from 0 to 1, targets and dataset ids to weighted losses.
    """

    def __init__(
        self,
        network: nn.Module,
        *,
        parameter_groups: list[dict[str, Any]],
        config: LabelTrainingConfig,
        data: LabeledCrops,
        targets: Tensor,
        compute_crop_losses: Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]],
    ) -> None:
        optimizer = OptimizerWrapper(
            torch.optim.AdamW(parameter_groups, weight_decay=config.weight_decay, fused=True),
            learning_rate=config.learning_rate,
            max_grad_norm=MAX_GRADIENT_NORM,
        )
        super().__init__(
            batch_size=config.batch_size, models={"network": network}, optimizer=optimizer
        )
        self._network = network
        self._data = data
        self._targets = targets
        self._compute_crop_losses = compute_crop_losses
        dataset_sizes = torch.bincount(data.dataset_ids)[data.dataset_ids].float()
        self._cumulative_weights = (
            (dataset_sizes**DATASET_SIZE_EXPONENT * data.is_training)
            .cpu()
            .cumsum(0)
            .to(targets.device)
        )

    @override
    def compute_learning_rate_factor(self, step: Step) -> float:
        return min(step.progress / WARMUP_FRACTION, 1 - step.progress)

    @override
    def sample_batch(self, step: Step) -> Tensor:
        # `torch.multinomial` validates its weights on the host. A row of weight 0 is never the
        # first to reach a positive threshold.
        weights = self._cumulative_weights
        thresholds = weights[-1] * (1 - torch.rand(self.batch_size, device=weights.device))
        return torch.searchsorted(weights, thresholds)

    @override
    def compute_losses(self, batch: Tensor, step: Step) -> dict[str, Tensor]:
        return self._compute_crop_losses(
            self._load_crops(batch), self._targets[batch], self._data.dataset_ids[batch]
        )

    @override
    def compute_validation_metrics(self) -> dict[str, Tensor]:
        rows = (~self._data.is_training).nonzero()[:, 0]
        rows = rows[:: len(rows) // MAX_VALIDATION_COUNT + 1]
        outputs = torch.cat(
            [self._network(self._load_crops(x)) for x in rows.split(INFERENCE_BATCH_SIZE)]
        )
        metrics = {}
        for index, name in enumerate(ATTRIBUTES):
            columns = torch.stack([outputs[:, index], self._targets[rows, index]])
            correlation = columns[:, columns[1].isfinite()].corrcoef()[0, 1]
            if correlation.isfinite():
                metrics[f"{name}_correlation"] = correlation
        return metrics

    def _load_crops(self, rows: Tensor) -> Tensor:
        return self._data.crops[rows].permute(0, 3, 1, 2) / 255


def train_face_rater(
    config: FaceRaterConfig, data: LabeledCrops, spec: StageSpec, *, pretrained: bool
) -> FaceRater:
    """Train the rater on comparisons that are simulated from labels, and return it frozen."""
    torch.manual_seed(spec.seed)
    rater = FaceRater(config.backbone, pretrained=pretrained and not spec.is_resumed).to(
        spec.device
    )
    groups = param_groups_layer_decay(
        rater.trunk,
        weight_decay=config.weight_decay,
        no_weight_decay_list=getattr(rater.trunk, "no_weight_decay", set)(),
        layer_decay=config.layer_decay,
    )
    for group in groups:
        group["lr_multiplier"] = group.pop("lr_scale")
    head_parameters = [*rater.heads.parameters(), *rater.covariate_head.parameters()]
    head_multiplier = config.head_learning_rate / config.learning_rate
    groups.append({"params": head_parameters, "lr_multiplier": head_multiplier, "weight_decay": 0})
    task = LabeledCropTask(
        rater,
        parameter_groups=groups,
        config=config,
        data=data,
        targets=convert_labels_to_logits(data.labels, data.dataset_ids),
        compute_crop_losses=lambda *batch: compute_rater_losses(rater, *batch),
    )
    Trainer(spec).fit(task)
    return rater.eval().requires_grad_(False)


def train_face_regressor(
    config: FaceRegressorConfig, data: LabeledCrops, spec: StageSpec, *, pretrained: bool
) -> FaceRegressor:
    """Train the calibrator or the judge, and return it frozen."""
    torch.manual_seed(spec.seed)
    regressor = FaceRegressor(config.backbone, pretrained=pretrained and not spec.is_resumed).to(
        spec.device
    )
    task = LabeledCropTask(
        regressor,
        parameter_groups=[{"params": [*regressor.parameters()]}],
        config=config,
        data=data,
        targets=standardize_labels(data.labels, data.dataset_ids),
        compute_crop_losses=lambda crops, targets, _: compute_regressor_losses(
            regressor, crops, targets
        ),
    )
    Trainer(spec).fit(task)
    return regressor.eval().requires_grad_(False)
