"""PC-GAN's rating network E for faces: one trunk, and a Bayesian head per attribute."""

from typing import Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data.face_attributes import ATTRIBUTES, COVARIATES
from training.models.backbones import MOBILENET_NAME, create_timm_model

DINO_NAME = "vit_small_patch14_dinov2.lvd142m"
CROP_SIZE = 168  # pixels across the inner face: 12 × 12 patches
HIDDEN_WIDTH = 128
DROPOUT_PROBABILITY = 0.1
OUTPUT_GAIN = 4.0  # Elo ratings span tens of logits, which unit-scale outputs reach slowly
MIN_SIGMA = 1e-3


class ImageNetNormalization(nn.Module):
    """Maps RGB from 0 to 1 to the input range of the pretrained backbones."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """Normalize images of shape (batch, 3, height, width)."""
        return (images - self.mean) / self.std


class RatingHead(nn.Module):
    """Maps pooled features to an Elo rating's mean and aleatoric σ. Dropout samples Eq. 5."""

    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(in_features, HIDDEN_WIDTH)
        self.output = nn.Linear(HIDDEN_WIDTH, 2)

    def forward(self, features: Tensor, *, use_dropout: bool = False) -> tuple[Tensor, Tensor]:
        """Return the means and the σ, each of shape (batch,)."""
        x = functional.dropout(features, DROPOUT_PROBABILITY, use_dropout)
        x = functional.dropout(functional.silu(self.hidden(x)), DROPOUT_PROBABILITY, use_dropout)
        return self.convert_hidden(x)

    def convert_hidden(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return the means and the σ for activations of shape (..., HIDDEN_WIDTH)."""
        mean, raw_sigma = self.output(hidden).unbind(-1)
        return OUTPUT_GAIN * mean, OUTPUT_GAIN * functional.softplus(raw_sigma - 1) + MIN_SIGMA


class FaceRater(nn.Module):
    """Rates crops of the inner face, of shape (batch, 3, CROP_SIZE, CROP_SIZE), from 0 to 1."""

    def __init__(
        self, backbone: Literal["dinov2", "mobilenet"] = "dinov2", *, pretrained: bool
    ) -> None:
        super().__init__()
        self.normalize = ImageNetNormalization()
        self.backbone = backbone
        if backbone == "dinov2":
            self.trunk = create_timm_model(
                DINO_NAME, pretrained=pretrained, img_size=CROP_SIZE, drop_path_rate=0.1
            )
        else:
            self.trunk = create_timm_model(MOBILENET_NAME, pretrained=pretrained, num_classes=0)
            self.trunk.conv_head = nn.Identity()  # it follows the pooling, so no token uses it
        width = self.trunk.num_features
        self.heads = nn.ModuleDict({name: RatingHead(width) for name in ATTRIBUTES})
        self.covariate_head = nn.Linear(width, len(COVARIATES))

    def get_head(self, name: str) -> RatingHead:
        """Return the head of the attribute `name`."""
        return cast(RatingHead, self.heads[name])

    def extract_tokens(self, crops: Tensor) -> Tensor:
        """Return the features of a square grid of patches, of shape (batch, patches, width)."""
        crops = self.normalize(crops)
        if self.backbone == "dinov2":
            return self.trunk.forward_features(crops)[:, 1:]
        crops = crops.contiguous(memory_format=torch.channels_last)
        return self.trunk.forward_features(crops).flatten(2).mT

    def extract_features(self, crops: Tensor) -> Tensor:
        """Return the mean of the patch tokens, of shape (batch, width)."""
        return self.extract_tokens(crops).float().mean(1)

    def rate_features(
        self, features: Tensor, *, use_dropout: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the Elo means and σ, each of shape (batch, attributes)."""
        with torch.autocast(features.device.type, enabled=False):
            means, sigmas = zip(
                *(head(features, use_dropout=use_dropout) for head in self.heads.values()),
                strict=True,
            )
        return torch.stack(means, 1), torch.stack(sigmas, 1)

    def forward(self, crops: Tensor) -> Tensor:
        """Return the Elo mean of each attribute, then the logit of each covariate."""
        features = self.extract_features(crops)
        return torch.cat(
            [self.rate_features(features)[0], self.covariate_head(features).float()], 1
        )
