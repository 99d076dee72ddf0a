"""The VAE of a search pack (Helbling, "Oracle Guided Image Synthesis").

Its encoders map an image x to the relative features r and the reconstructive features z. Its
decoder maps (r, z) to x.
"""

import itertools
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.models.search_pack import Subject
from app.search.core.triplet_moments import Normal
from training.config.schema import SearchRecipe
from training.engine.device import create_autocast
from training.engine.image_ops import resize_planes
from training.models.backbones import MobileNetBackbone
from training.models.layers import LEAKY_RELU_SLOPE, create_conv_block, warp_image

HIDDEN_WIDTH = 256
PRETRAINED_INPUT_SIZE = 128
CONV_MAX_INPUT_SIZE = 64  # larger images are downsampled to it
CONV_WIDTHS = (16, 32, 64, 64)
FLOW_LEVEL = 3
FLOW_GAIN = 0.02  # in half image widths
LANDMARK_COUNT = 468
LOG_SCALE_GAIN = 8  # the few scales must move farther in training than any weight does


def get_channel_count(subject: Subject) -> int:
    """Return the number of color channels of the subject's images."""
    return 1 if subject.kind == "digits" else 3


class ConvEmbedding(nn.Module):
    """The paper's convolutional encoder (Appendix B.3), with outputs of width `HIDDEN_WIDTH`."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.size = min(subject.size, CONV_MAX_INPUT_SIZE)
        side = self.size
        layers: list[nn.Module] = []
        for in_width, width in itertools.pairwise((get_channel_count(subject), *CONV_WIDTHS)):
            stride = 2 if side > 4 else 1
            layers += [nn.Conv2d(in_width, width, 3, stride, 1), nn.BatchNorm2d(width), nn.SiLU()]
            side = -(-side // stride)
        projection = nn.Linear(CONV_WIDTHS[-1] * side**2, HIDDEN_WIDTH)
        self.layers = nn.Sequential(*layers, nn.Flatten(), projection, nn.SiLU())

    @override
    def forward(self, images: Tensor) -> Tensor:
        if (factor := images.shape[-1] // self.size) > 1:
            images = functional.avg_pool2d(images, factor)
        images = resize_planes(images, self.size)
        return self.layers(images.contiguous(memory_format=torch.channels_last))


class MobileNetEmbedding(nn.Module):
    """MobileNet's pooled features, projected to `HIDDEN_WIDTH`."""

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = MobileNetBackbone(pretrained=pretrained)
        self.hidden = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(self.backbone.widths[-1], HIDDEN_WIDTH), nn.SiLU()
        )

    @override
    def forward(self, images: Tensor) -> Tensor:
        with create_autocast(images.device, enabled=self.training or images.requires_grad):
            rgb_images = resize_planes(images, PRETRAINED_INPUT_SIZE).expand(-1, 3, -1, -1)
            features = self.backbone(rgb_images)[-1]
        return self.hidden(features.float().mean((2, 3)))


class NormalHead(nn.Module):
    """Maps features to a normal distribution with diagonal covariance."""

    def __init__(self, in_features: int, dimension_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(in_features, HIDDEN_WIDTH), nn.SiLU())
        self.output = nn.Linear(HIDDEN_WIDTH, 2 * dimension_count)

    @override
    def forward(self, features: Tensor) -> Normal:
        mean, raw_sigma = self.output(self.layers(features)).chunk(2, dim=1)
        return Normal(mean, functional.softplus(raw_sigma - 2) + 1e-3)


class RelativeEncoder(nn.Module):
    """Encodes r in standard form, with the prior N(0, I). Distances use `scale_features` of it.

    Each dimension's scale is learned (Veit et al. 2017, as the paper suggests), so one that no
    triplet needs can shrink to zero.

    Args:
        recipe: The search recipe.
        load_pretrained: Whether to load ImageNet weights, if `relative.pretrained` is set.
    """

    def __init__(self, recipe: SearchRecipe, *, load_pretrained: bool) -> None:
        super().__init__()
        config = recipe.relative
        self.embedding = (
            MobileNetEmbedding(pretrained=load_pretrained)
            if config.pretrained
            else ConvEmbedding(recipe.subject)
        )
        self.head = NormalHead(HIDDEN_WIDTH, config.dimension_count)
        self.log_scales = nn.Parameter(torch.zeros(config.dimension_count))

    @override
    def forward(self, image: Tensor) -> Normal:
        return self.head(self.embedding(image))

    @property
    def scales(self) -> Tensor:
        """The scale of each dimension. Their mean square is 1, so the margin keeps its meaning."""
        return (len(self.log_scales) * (LOG_SCALE_GAIN * self.log_scales).softmax(0)).sqrt()

    def scale_features(self, standard: Normal) -> Normal:
        """Return standard features multiplied by `scales`."""
        return Normal(standard.mean * self.scales, standard.sigma * self.scales)


class ReconstructiveEncoder(nn.Module):
    """Encodes z. It is conditioned on r, so that z needs to hold only the remaining information."""

    def __init__(self, subject: Subject, r_size: int, z_size: int) -> None:
        super().__init__()
        self.embedding = ConvEmbedding(subject)
        self.landmark_projection = None
        if subject.kind == "faces":
            self.landmark_projection = nn.Linear(2 * LANDMARK_COUNT, HIDDEN_WIDTH)
        self.head = NormalHead(HIDDEN_WIDTH + r_size, z_size)

    @override
    def forward(self, images: Tensor, r: Tensor, landmark_offsets: Tensor | None) -> Normal:
        with create_autocast(images.device):
            features = self.embedding(images).float()
        if self.landmark_projection and landmark_offsets is not None:
            features = features + self.landmark_projection(4 * landmark_offsets.flatten(1))
        return self.head(torch.cat([features, r], 1))


class DecoderLevel(nn.Module):
    """Upsamples to `side`. Aligned images share their layout, so each position has its own bias."""

    def __init__(self, in_channels: int, out_channels: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.projection = create_conv_block(in_channels, out_channels)
        self.residual = nn.Conv2d(out_channels, out_channels, 3, padding=1)
        self.position_bias = nn.Parameter(torch.zeros(side, side, out_channels))

    @override
    def forward(self, x: Tensor) -> Tensor:
        x = resize_planes(self.projection(x), self.side)
        x = x + self.position_bias.to(x.dtype).permute(2, 0, 1)
        return x + self.residual(functional.leaky_relu(x, LEAKY_RELU_SLOPE))


class Decoder(nn.Module):
    """Decodes (r, z). Faces are generated in the average shape and then warped, to stay sharp.

    It is conditioned on the dataset, so one dataset's blur or colors need not appear in another's.
    """

    def __init__(
        self, subject: Subject, latent_size: int, widths: tuple[int, ...], dataset_count: int
    ) -> None:
        super().__init__()
        channel_count = get_channel_count(subject)
        side = subject.size // 2 ** len(widths)
        self.size = subject.size
        self.initial_shape = (widths[0], side, side)
        self.latent_projection = nn.Linear(latent_size, HIDDEN_WIDTH)
        self.dataset_embeddings = nn.Parameter(torch.zeros(dataset_count, HIDDEN_WIDTH))
        self.stem = nn.Sequential(
            nn.SiLU(),
            nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH),
            nn.SiLU(),
            nn.Linear(HIDDEN_WIDTH, widths[0] * side**2),
        )
        self.levels = nn.ModuleList(
            DecoderLevel(*channels, side * 2**level)
            for level, channels in enumerate(itertools.pairwise(widths), 1)
        )
        self.color_head = _zero_parameters(nn.Conv2d(widths[-1], 4 * channel_count, 3, padding=1))
        self.template = nn.Parameter(torch.zeros(channel_count, subject.size, subject.size))
        self.flow_level = min(FLOW_LEVEL, len(self.levels))
        flow_head = nn.Conv2d(widths[self.flow_level], 2, 3, padding=1, padding_mode="replicate")
        self.flow_head = _zero_parameters(flow_head) if subject.kind == "faces" else None

    @override
    def forward(self, latent: Tensor, dataset_indices: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return images from 0 to 1, and for faces the flow that warped them, in half widths."""
        x = self.stem(self.latent_projection(latent) + self.dataset_embeddings[dataset_indices])
        maps = [x.unflatten(1, self.initial_shape).contiguous(memory_format=torch.channels_last)]
        use_autocast = self.flow_head is not None and not torch.compiler.is_exporting()
        with create_autocast(latent.device, enabled=use_autocast):
            for level in self.levels:
                maps.append(level(maps[-1]))
            logits = self.color_head(maps[-1])
        images = (functional.pixel_shuffle(logits.contiguous(), 2) + self.template).sigmoid()
        if self.flow_head is None:
            return images, None
        flow = FLOW_GAIN * self.flow_head(maps[self.flow_level].float()).contiguous()
        return warp_image(images, resize_planes(flow * (self.size / 2), self.size)), flow


class VaeDecoderModel(nn.Module):
    """The decoder and the encoder of z: all of the VAE but the encoder of r.

    Args:
        recipe: The search recipe.
        average_image: The decoder's initial output, from 0 to 1, of shape (c, size, size).
        average_shape: The mean landmarks, of shape (468, 2) for faces and otherwise (0, 2).
    """

    def __init__(self, recipe: SearchRecipe, average_image: Tensor, average_shape: Tensor) -> None:
        super().__init__()
        subject = recipe.subject
        config = recipe.vae
        r_size = recipe.relative.dimension_count
        dataset_count = len(config.dataset_weights)
        self.decoder = Decoder(subject, r_size + config.z_size, config.widths, dataset_count)
        self.decoder.template.data.copy_(average_image.logit(0.02))
        self.z_encoder = None
        if config.z_size:
            self.z_encoder = ReconstructiveEncoder(subject, r_size, config.z_size)
        self.average_shape = nn.Buffer(average_shape)

    def encode_z(self, images: Tensor, r: Tensor, landmarks: Tensor | None) -> Normal:
        """Return the distribution of z, of shape (n, z_size), given the standard mean of r."""
        if self.z_encoder is None:
            return Normal(r[:, :0], r[:, :0])
        offsets = None if landmarks is None else landmarks - self.average_shape
        return self.z_encoder(images, r, offsets)


def _zero_parameters(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
