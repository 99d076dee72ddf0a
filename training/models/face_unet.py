"""One U-Net for all face sliders.

Its features do not depend on the target, and the fields are linear in the covered fraction of
each segment of a scale, up to fixed limits. A drag therefore runs no network.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.rendering.frame_fields import FIELD_LIMITS
from training.data.face_attributes import AGE, ATTRIBUTES, COVARIATES, SEGMENTS
from training.engine.image_ops import apply_depthwise_blur, compute_luma, resize_planes
from training.models.face_renderer import FaceFields, compute_high_pass

BACKGROUND, SKIN, HAIR, BROWS, EYES, MOUTH, LIPS, GLASSES = range(8)
CLASS_COUNT = 8
CONDITION_WIDTH = 128
ATLAS_WIDTH = 12
# A typical change of each attribute, in slider units. It sets the scale of the heads' outputs.
TYPICAL_CHANGES = (12, 1.5, 35, 30)


class FaceFeatures(NamedTuple):
    """All that one pass of the U-Net says of a batch. Fractions are of the input's size."""

    fine: Tensor  # 1/2
    medium: Tensor  # 1/4
    coarse: Tensor  # 1/8
    class_logits: Tensor  # 1/2
    covariate_logits: Tensor  # (batch, covariates): an auxiliary training target
    skin_gate: Tensor  # full size, 0 to 1; exactly 0 on eyes, teeth, glasses and background
    hair_gate: Tensor  # the same
    skin_chroma: Tensor  # (batch, 3, 1, 1): mean chroma of the skin divided by its mean luma


class EqualizedConv(nn.Module):
    """A convolution with an equalized learning rate (Karras et al. 2018)."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int = 3, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(out_channels, in_channels, kernel_size, kernel_size))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.scale = gain / math.sqrt(in_channels * kernel_size**2)

    def forward(self, x: Tensor) -> Tensor:
        """Convolve `x`, keeping its size."""
        padding = self.weight.shape[-1] // 2
        return functional.conv2d(x, self.weight * self.scale, self.bias, padding=padding)


class ModulatedBlock(nn.Module):
    """A residual block whose hidden layer is scaled and shifted by a condition vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = EqualizedConv(width, width, gain=1.4)
        self.second = EqualizedConv(width, width, gain=0.5)
        self.modulation = EqualizedConv(CONDITION_WIDTH, 2 * width, 1, gain=0.2)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """Transform `x`. `condition` has the shape (batch, CONDITION_WIDTH, 1, 1)."""
        scale, shift = self.modulation(condition).chunk(2, 1)
        hidden = self.first(functional.leaky_relu(x, 0.2)) * (1 + scale) + shift
        return x + self.second(functional.leaky_relu(hidden, 0.2))


class SegmentHead(nn.Module):
    """A 1 × 1 convolution per segment and direction, plus one per attribute and direction."""

    def __init__(
        self, in_channels: int, out_channels: int, gain: float, *, is_age_only: bool = False
    ) -> None:
        super().__init__()
        attribute_count = len(ATTRIBUTES)
        groups = [index + side * attribute_count for side in (0, 1) for index, _, _ in SEGMENTS]
        lengths = [
            0 if is_age_only and index != AGE else (high - low) / TYPICAL_CHANGES[index]
            for index, low, high in SEGMENTS
        ]
        scales = torch.tensor(2 * lengths).view(-1, 1, 1) * gain / math.sqrt(in_channels)
        self.groups = nn.Buffer(torch.tensor(groups), persistent=False)
        self.scales = nn.Buffer(scales, persistent=False)
        self.segment_weight = nn.Parameter(torch.zeros(len(groups), out_channels, in_channels))
        self.shared_weight = nn.Parameter(
            torch.zeros(2 * attribute_count, out_channels, in_channels)
        )

    def compute_kernels(self) -> Tensor:
        """Return the effective kernels, of shape (2 × segments, out_channels, in_channels)."""
        return (self.segment_weight + self.shared_weight.index_select(0, self.groups)) * self.scales

    def forward(self, features: Tensor, segment_weights: Tensor) -> Tensor:
        """Apply each row's weighted sum of kernels to its features."""
        kernels = torch.einsum("bs,soc->bco", segment_weights, self.compute_kernels())
        pixels = features.movedim(1, -1).flatten(1, 2).float()
        return torch.bmm(pixels, kernels).mT.unflatten(2, features.shape[2:]).contiguous()


class FaceUNet(nn.Module):
    """Encodes a head once, and maps its features to the fields of any edit."""

    def __init__(self, widths: Sequence[int], pixels_per_unit: int) -> None:
        """Create the network, with `widths` channels at 1/2, 1/4, ... of the input's size."""
        super().__init__()
        self.pixels_per_unit = pixels_per_unit
        self.value_mean = nn.Buffer(torch.tensor([40, 3, 50, 45.0]), persistent=False)
        self.value_std = nn.Buffer(torch.tensor([18, 0.7, 20, 12.0]), persistent=False)
        self.embedding = nn.Sequential(
            EqualizedConv(len(ATTRIBUTES), CONDITION_WIDTH, 1),
            nn.LeakyReLU(0.2),
            EqualizedConv(CONDITION_WIDTH, CONDITION_WIDTH, 1),
        )
        self.context = EqualizedConv(widths[-1], CONDITION_WIDTH, 1)
        self.covariate_head = EqualizedConv(CONDITION_WIDTH, len(COVARIATES), 1, gain=2)
        self.stem = EqualizedConv(4 * 4 + 5, widths[0])
        self.encoder = nn.ModuleList(ModulatedBlock(width) for width in widths)
        self.downsamplers = nn.ModuleList(EqualizedConv(a, b) for a, b in pairwise(widths))
        self.upsamplers = nn.ModuleList(EqualizedConv(b, a, 1, 0.6) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(ModulatedBlock(width) for width in widths)
        self.noise_gains = nn.ParameterList(0.05 * torch.randn(width, 1, 1) for width in widths)
        self.atlases = nn.ParameterList(
            0.1 * torch.randn(1, ATLAS_WIDTH, size, size) for size in (160, 64, 24)
        )
        self.atlas_projections = nn.ModuleList(
            EqualizedConv(ATLAS_WIDTH, width, 1, gain=2) for width in widths[:3]
        )
        self.flow_templates = nn.Parameter(torch.zeros(len(SEGMENTS), 2, 24, 24))
        self.classifier = EqualizedConv(widths[0], CLASS_COUNT, 1)
        self.matte_head = EqualizedConv(widths[0], 4, 1, gain=0.1)
        self.fine_head = SegmentHead(widths[0], 4, 0.07)
        self.medium_head = SegmentHead(widths[1], 3, 0.07)
        self.hair_head = SegmentHead(widths[2], 4, 0.1, is_age_only=True)
        self.flow_head = SegmentHead(widths[2], 2, 0.001)

    def forward(
        self, images: Tensor, guides: Tensor, values: Tensor, noise: Tensor
    ) -> FaceFeatures:
        """Encode heads that are centered in a square frame, a multiple of 64 pixels wide.

        Args:
            images: Shape (batch, 3, size, size), from 0 to 1.
            guides: Five planes over the same frame, at any resolution: x and y on the average
                face, distance to the eyes, distance to the mouth's opening, and signed distance
                to the face's outline (positive inside).
            values: The ratings of the images, of shape (batch, attributes), in slider units.
            noise: Standard normal, of shape (batch, 3, size / 2, size / 2).
        """
        luma = compute_luma(images)
        high_pass = compute_high_pass(luma, self.pixels_per_unit)
        pixels = functional.pixel_unshuffle(torch.cat([3 * (images - 0.45), 30 * high_pass], 1), 2)
        # The guides saturate inside the training frame, so a wider frame looks no different.
        bounded = torch.cat(
            [2 * guides[:, :2].clamp(-0.75, 0.75), torch.tanh(6 * guides[:, 2:])], 1
        )
        x = torch.cat([pixels, resize_planes(bounded, pixels.shape[-1])], 1)
        x = self.stem(x.contiguous(memory_format=torch.channels_last))
        condition = self.embedding(((values - self.value_mean) / self.value_std)[..., None, None])
        skips = []
        for level, block in enumerate(self.encoder):
            if level:
                x = self.downsamplers[level - 1](functional.avg_pool2d(x, 2))
            x = block(x, condition)
            skips.append(x)
        center = x.shape[-1] // 2
        radius = 6 * self.pixels_per_unit // 256
        face = x[..., center - radius : center + radius, center - radius : center + radius]
        context = torch.tanh(self.context(face.mean((2, 3), keepdim=True)))
        condition = condition + context
        outputs: list[Tensor] = []
        for level in reversed(range(len(skips))):
            if outputs:
                upsampled = resize_planes(self.upsamplers[level](x), skips[level].shape[-1])
                x = 0.7 * skips[level] + upsampled.to(x.dtype)
            if level < len(self.atlases):
                x = x + self.sample_atlas(level, guides, noise, x.shape[-1])
            level_noise = noise[:, :1, :: 2**level, :: 2**level].to(x.dtype)
            x = self.decoder[level](
                x + level_noise * self.noise_gains[level].to(x.dtype), condition
            )
            outputs.append(x)
        fine, medium, coarse = (functional.leaky_relu(x, 0.2) for x in outputs[:-4:-1])
        class_logits = self.classifier(fine).float()
        classes = class_logits.detach().softmax(1)
        skin_mean = (functional.avg_pool2d(images, 2) * classes[:, SKIN, None]).sum((2, 3), True)
        skin_luma = compute_luma(skin_mean)
        skin_gate, hair_gate = self.compute_gates(classes, fine, guides)
        return FaceFeatures(
            fine=fine,
            medium=medium,
            coarse=coarse,
            class_logits=class_logits,
            covariate_logits=self.covariate_head(context).float().flatten(1),
            skin_gate=skin_gate,
            hair_gate=hair_gate,
            skin_chroma=(skin_mean - skin_luma) / (skin_luma + 1),
        )

    def sample_atlas(self, level: int, guides: Tensor, noise: Tensor, size: int) -> Tensor:
        """Return learned features of each position on the average face, which seed creases.

        The noise displaces and reweights them, so that creases differ between faces. They are
        zero outside the face's outline, where they would stamp a pattern on the hair.
        """
        displacement = 0.012 * resize_planes(noise[:, 1:, ::32, ::32], size)
        grid = (resize_planes(guides[:, :2], size) + displacement).movedim(1, -1)
        atlas = functional.grid_sample(
            self.atlases[level], grid.flatten(0, 1)[None], align_corners=False
        )
        atlas = atlas[0].unflatten(1, (len(guides), size)).transpose(0, 1)
        if level < 2:
            atlas = atlas * (1 + 0.7 * noise[:, 1, 1 + level, :ATLAS_WIDTH, None, None])
        atlas = atlas * (1 + resize_planes(guides[:, 4:], size) / 0.08).clamp(0, 1)
        return self.atlas_projections[level](atlas.contiguous(memory_format=torch.channels_last))

    def compute_gates(self, classes: Tensor, fine: Tensor, guides: Tensor) -> tuple[Tensor, Tensor]:
        """Return the skin gate and the hair gate, at twice the size of the class probabilities."""
        size = 2 * classes.shape[-1]
        is_clear = (resize_planes(guides[:, 2:4], size).amin(1, keepdim=True) / 0.015).clamp(0, 1)
        skin = classes[:, SKIN, None] + classes[:, BROWS, None] + classes[:, LIPS, None]
        # The labels' outlines are coarse. A bounded correction, which the adversarial loss trains,
        # moves the hair's edge onto the photo's, and cannot open the gate far from the hair.
        hair = classes[:, HAIR, None].clamp(0.0025, 0.9975)
        correction = 3 * torch.tanh(functional.pixel_shuffle(self.matte_head(fine).float(), 2))
        hair = torch.sigmoid(resize_planes(torch.log(hair / (1 - hair)), size) + correction)
        skin_gate = ((resize_planes(skin, size) - 0.2) / 0.7).clamp(0, 1)
        return is_clear * skin_gate, is_clear * ((hair - 0.1) / 0.85).clamp(0, 1)

    def compute_linear_fields(
        self, features: FaceFeatures, guides: Tensor, segment_weights: Tensor
    ) -> dict[str, Tensor]:
        """Return the fields of FIELD_LIMITS, unbounded and ungated: linear in `segment_weights`.

        The skin's tone has the input's size, its other fields 1/4 of it, and the rest 1/8. Hair
        has only smooth fields, so it keeps its own strands.
        """
        fine = functional.pixel_shuffle(self.fine_head(features.fine, segment_weights), 2)
        medium = self.medium_head(features.medium, segment_weights)
        hair = self.hair_head(features.coarse, segment_weights)
        hair = apply_depthwise_blur(hair, 0.045 * self.pixels_per_unit / 8)
        flow = self.flow_head(features.coarse, segment_weights)
        guides = resize_planes(guides, flow.shape[-1])
        upward, downward = segment_weights.chunk(2, 1)
        template = 0.01 * torch.einsum("bs,scyx->bcyx", upward - downward, self.flow_templates)
        mirrored = template.flip(-1)
        template = template + torch.cat([-mirrored[:, :1], mirrored[:, 1:]], 1)
        flow = flow + functional.grid_sample(
            template, guides[:, :2].movedim(1, -1), align_corners=False
        )
        flow = apply_depthwise_blur(flow, 0.035 * self.pixels_per_unit / 8)
        return {
            "skin_tone": fine + resize_planes(medium[:, :1], fine.shape[-1]),
            "skin_detail": medium[:, 1:2],
            "skin_saturation": apply_depthwise_blur(medium[:, 2:], 0.02 * self.pixels_per_unit / 4),
            "hair_tone": hair[:, :1],
            "hair_detail": hair[:, 1:2],
            "hair_saturation": 2 * hair[:, 2:3],
            "hair_warmth": 0.3 * hair[:, 3:],
            "flow": flow * (1 + guides[:, 4:] / 0.35).clamp(0, 1) ** 2,
        }


def compose_fields(linear_fields: dict[str, Tensor], features: FaceFeatures) -> FaceFields:
    """Bound the linear fields, enlarge them to the input's size, and gate them."""
    size = features.skin_gate.shape[-1]
    fields = {}
    for name, field in linear_fields.items():
        bounded = field.clamp(*FIELD_LIMITS[name])
        fields[name] = bounded if field.shape[-1] == size else resize_planes(bounded, size)
    gated = {
        name: features.skin_gate * fields[f"skin_{name}"]
        + features.hair_gate * fields[f"hair_{name}"]
        for name in ("tone", "detail", "saturation")
    }
    return FaceFields(
        **gated, warmth=features.hair_gate * fields["hair_warmth"], flow=fields["flow"]
    )
