"""A regressor of all face attributes, which calibrates or scores edits and is in no loss."""

import torch
from torch import Tensor, nn

from training.data.face_attributes import ATTRIBUTES, COVARIATES
from training.engine.device import create_autocast
from training.models.backbones import create_timm_model
from training.models.face_rater import ImageNetNormalization


class FaceRegressor(nn.Module):
    """Maps crops of the inner face to standardized attributes, then to covariate logits."""

    def __init__(self, backbone_name: str, *, pretrained: bool) -> None:
        super().__init__()
        self.normalize = ImageNetNormalization()
        self.trunk = create_timm_model(backbone_name, pretrained=pretrained, num_classes=0)
        self.head = nn.Linear(self.trunk.num_features, len(ATTRIBUTES) + len(COVARIATES))

    def forward(self, crops: Tensor) -> Tensor:
        """Predict from crops of shape (batch, 3, size, size), from 0 to 1."""
        with create_autocast(crops.device, enabled=crops.is_cuda):
            features = self.trunk(
                self.normalize(crops).contiguous(memory_format=torch.channels_last)
            )
        return self.head(features.float())
