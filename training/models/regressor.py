"""The regressor that measures edits. It is trained on labels, and is in no generator's loss."""

from collections.abc import Sequence
from typing import NamedTuple, Self, override

import numpy as np
import torch
from torch import Tensor, nn

from app.common.arrays import Array
from training.config.schema import GROUP_COUNT, EvaluatorConfig
from training.engine.device import copy_to_device, create_autocast
from training.engine.image_ops import convert_to_network_input, resize_planes
from training.models.backbones import SmallBackbone, create_timm_model, normalize_imagenet

RESNET_NAME = "resnet18.a1_in1k"
FROZEN_RESNET_MODULES = ("conv1", "bn1", "layer1")


class Predictions(NamedTuple):
    """A regressor's outputs for n images."""

    values: Array  # (n,), in the labels' units
    group_probabilities: Array  # (n, GROUP_COUNT)
    gender_indices: Array  # (n,), into `Regressor.gender_names`
    features: Array  # (n, width)


class Regressor(nn.Module):
    """Predicts an image's label, its group and, if the dataset has two, its apparent gender.

    Args:
        config: The `[judge]` table.
        load_pretrained: Whether to load ImageNet weights, if `config.pretrained` is set.

    Attributes:
        description: The architecture and its input size, for reports.
        gender_names: The two genders that it classifies, or an empty list.
        label_moments: The mean and the standard deviation of the training labels.
    """

    def __init__(self, config: EvaluatorConfig, *, load_pretrained: bool) -> None:
        super().__init__()
        self.image_size = config.image_size
        self.gender_names: list[str] = []
        self._is_small = config.backbone == "small"
        self.backbone: nn.Module
        if self._is_small:
            self.description = f"five-layer network at {self.image_size} px"
            self.backbone = SmallBackbone()
            width = SmallBackbone.widths[-1]
        else:
            self.description = f"ResNet-18 at {self.image_size} px"
            pretrained = load_pretrained and config.pretrained
            self.backbone = resnet = create_timm_model(
                RESNET_NAME, pretrained=pretrained, num_classes=0
            )
            width = resnet.num_features
        self.output = nn.Linear(width, 1 + GROUP_COUNT + 1)
        self.label_moments = nn.Buffer(torch.tensor([0.0, 1.0]))
        self.train()

    @override
    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if not self._is_small:
            for name in FROZEN_RESNET_MODULES:
                self.backbone.get_submodule(name).eval().requires_grad_(False)
        return self

    @override
    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the standardized values, the group logits, the gender logits and the features."""
        with create_autocast(images.device):
            if self._is_small:
                features = self.backbone(images)[-1].mean((2, 3))
            else:
                features = self.backbone(normalize_imagenet(images))
        features = features.float()
        values, group_logits, gender_logits = self.output(features).split([1, GROUP_COUNT, 1], 1)
        return values[:, 0], group_logits, gender_logits[:, 0], features

    @torch.no_grad()
    def predict_crops(self, crops: Sequence[Array] | Array) -> Predictions:
        """Return the predictions for n uint8 crops of one shape, (side, side, 3)."""
        pixels = copy_to_device(np.array(crops), self.label_moments.device)
        images = resize_planes(convert_to_network_input(pixels), self.image_size)
        values, group_logits, gender_logits, features = self(images)
        mean, std = self.label_moments
        outputs = (mean + std * values, group_logits.softmax(1), gender_logits > 0, features)
        return Predictions(*(output.cpu().numpy() for output in outputs))
