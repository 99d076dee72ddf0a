"""The Elo rating network E of PC-GAN (Han et al. 2020)."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.config.schema import RatingConfig
from training.models.backbones import MobileNetBackbone, SmallBackbone

HIDDEN_WIDTH = 256
OUTPUT_GAIN = 4.0  # Elo ratings span tens of logits, which unit-scale outputs reach slowly
DROPOUT_SAMPLE_COUNT = 16  # the T of Eq. 5
MIN_SIGMA = 1e-3


class RatingNetwork(nn.Module):
    """Predicts a rating's mean μ and aleatoric σ. Dropout provides the epistemic uncertainty.

    Args:
        config: The `[rating]` table.
        use_mirroring: Whether `forward` also rates each image's mirror image.
        load_pretrained: Whether to load ImageNet weights, if `config.pretrained` is set.
    """

    def __init__(
        self, config: RatingConfig, *, use_mirroring: bool, load_pretrained: bool = False
    ) -> None:
        super().__init__()
        self.image_size = config.image_size
        self.is_bayesian = config.bayesian
        self.use_mirroring = use_mirroring
        self.dropout = config.dropout if config.bayesian else 0.0
        self.backbone = (
            SmallBackbone()
            if config.backbone == "small"
            else MobileNetBackbone(pretrained=load_pretrained and config.pretrained)
        )
        self.hidden = nn.Linear(self.backbone.widths[-1], HIDDEN_WIDTH)
        self.output = nn.Linear(HIDDEN_WIDTH, 2)
        # Fixed dropout masks make the prediction deterministic, in ONNX as well.
        self.feature_masks = self._sample_dropout_masks(self.hidden.in_features)
        self.hidden_masks = self._sample_dropout_masks(HIDDEN_WIDTH)

    @override
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the means and σ of Eq. 5, each of shape (n, samples), and Grad-CAM (n, h, w)."""
        count = len(image)
        views = torch.cat([image, image.flip(3)]) if self.use_mirroring else image
        features = self.backbone(views)[-1]
        x = functional.silu(self.hidden(features.mean((2, 3)) * self.feature_masks))
        means, sigmas = self._compute_moments(x * self.hidden_masks)
        attention = self._compute_grad_cam(features[:count])
        return means.reshape(-1, count).T, sigmas.reshape(-1, count).T, attention

    def predict_rating(
        self, features: Tensor, *, use_dropout: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Return μ and σ of shape (n,) from the backbone's last feature map.

        Dropout is applied only in training mode, and only if `use_dropout` is set.
        """
        has_dropout = self.training and use_dropout
        x = functional.dropout(features.mean((2, 3)), self.dropout, has_dropout)
        x = functional.dropout(functional.silu(self.hidden(x)), self.dropout, has_dropout)
        return self._compute_moments(x)

    def _sample_dropout_masks(self, width: int) -> Tensor:
        ones = torch.ones(DROPOUT_SAMPLE_COUNT, 1, width)
        return nn.Buffer(functional.dropout(ones, self.dropout))

    def _compute_grad_cam(self, features: Tensor) -> Tensor:
        """Return signed Grad-CAM. The gradient is analytic, because ONNX has no autograd."""
        preactivation = self.hidden(features.mean((2, 3)))
        sigmoid = preactivation.sigmoid()
        silu_derivative = sigmoid * (1 + preactivation * (1 - sigmoid))
        gradient = OUTPUT_GAIN * (silu_derivative * self.output.weight[0]) @ self.hidden.weight
        return (gradient[..., None, None] * features).sum(1)

    def _compute_moments(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw_sigma = self.output(hidden).unbind(-1)
        sigma_gain = OUTPUT_GAIN if self.is_bayesian else 0.0
        return OUTPUT_GAIN * mean, sigma_gain * functional.softplus(raw_sigma - 1) + MIN_SIGMA
