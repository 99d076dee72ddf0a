"""The four graphs of a format 4 pack, as modules whose inputs and outputs are the files'."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.models.manifest import Scale
from app.rendering.frame_fields import FIELD_LIMITS
from training.data.face_attributes import ATTRIBUTES, SEGMENTS
from training.models.face_rater import DROPOUT_PROBABILITY, OUTPUT_GAIN, FaceRater, RatingHead
from training.models.face_unet import EqualizedConv, FaceFeatures, FaceUNet, SegmentHead
from training.models.rating_network import DROPOUT_SAMPLE_COUNT
from training.tasks.rating_losses import add_elo_noise

INT8_MAX = 127
MIN_INT8_SCALE = 1e-6  # the files store scales in half precision, where it is still positive


class TrunkGraph(nn.Module):
    """Maps a rating crop to its patch tokens, and to the ratings that condition the U-Net."""

    def __init__(self, rater: FaceRater, scales: Mapping[str, Scale]) -> None:
        super().__init__()
        self.rater = copy.deepcopy(rater).cpu()
        for parent in list(self.rater.trunk.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear):
                    setattr(parent, name, _Int8Linear(child))
        self.scales = nn.ModuleList(_PiecewiseLinearScale(scales[name]) for name in ATTRIBUTES)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the tokens of `image` and of its mirror image, and the values in slider units."""
        tokens = self.rater.extract_tokens(torch.cat([image, image.flip(3)]))
        means = self.rater.rate_features(tokens.mean(1))[0].mean(0)
        values = torch.stack([scale(mean) for scale, mean in zip(self.scales, means, strict=True)])
        side = round(tokens.shape[1] ** 0.5)
        return tokens.mT.unflatten(2, (side, side))[None], values[None]


class RatingGraph(nn.Module):
    """Maps the trunk's tokens to the samples of Eq. 5, and to a signed Grad-CAM map."""

    def __init__(self, head: RatingHead) -> None:
        super().__init__()
        self.head = head
        # Fixed dropout masks give a photo the same rating every time.
        generator = torch.Generator().manual_seed(0)
        keep_probability = 1 - DROPOUT_PROBABILITY
        self.feature_masks, self.hidden_masks = (
            nn.Buffer(
                torch.full((DROPOUT_SAMPLE_COUNT, 1, width), keep_probability)
                .bernoulli(generator=generator)
                .div(keep_probability)
            )
            for width in (head.hidden.in_features, head.hidden.out_features)
        )

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the means and σ under each mask, for both crops, then the map of the first."""
        head = self.head
        features = tokens[0].mean((2, 3))
        hidden = functional.silu(head.hidden(features * self.feature_masks))
        means, sigmas = head.convert_hidden(hidden * self.hidden_masks)
        sigmas = add_elo_noise(sigmas)
        # ONNX has no automatic differentiation, so the gradient is written out.
        activations = head.hidden(features)
        slopes = activations.sigmoid() * (1 + activations * (1 - activations.sigmoid()))  # of SiLU
        gradients = OUTPUT_GAIN * (slopes * head.output.weight[0]) @ head.hidden.weight
        attention, mirrored_attention = (gradients[..., None, None] * tokens[0]).sum(1)
        attention = (attention + mirrored_attention.flip(1)) / 2
        return means.flatten()[None], sigmas.flatten()[None], attention[None]


class UNetGraph(nn.Module):
    """The U-Net without its covariate head, and with its learning-rate scales in its weights."""

    def __init__(self, unet: FaceUNet) -> None:
        super().__init__()
        self.unet = copy.deepcopy(unet).requires_grad_(False)
        for module in self.unet.modules():
            if isinstance(module, EqualizedConv):
                module.weight.mul_(module.scale)
                module.scale = 1.0
        # The gates are steep, so the export's check must compare networks with equal weights.
        self.unet.load_state_dict({k: v.half() for k, v in self.unet.state_dict().items()})

    def forward(
        self, image: Tensor, guides: Tensor, values: Tensor, noise: Tensor
    ) -> tuple[Tensor, ...]:
        """Return three levels of features, the gates, the class logits and the skin's chroma."""
        features = self.unet(image, guides, values, noise)
        return (
            features.fine,
            features.medium,
            features.coarse,
            torch.cat([features.skin_gate, features.hair_gate], 1),
            features.class_logits,
            features.skin_chroma.flatten(1),
        )


class FieldGraph(nn.Module):
    """Maps the U-Net's features to the fields of each of `segment_indices`, up and then down."""

    def __init__(self, unet: FaceUNet, segment_indices: Sequence[int]) -> None:
        super().__init__()
        step_indices = [*segment_indices, *(len(SEGMENTS) + index for index in segment_indices)]
        self.unet = copy.deepcopy(unet).cpu()
        for name, module in self.unet.named_children():
            if isinstance(module, SegmentHead):
                setattr(self.unet, name, _StepHead(module.compute_kernels()[step_indices]))
        self.segment_weights = nn.Buffer(torch.eye(2 * len(SEGMENTS))[step_indices])

    def forward(
        self, fine: Tensor, medium: Tensor, coarse: Tensor, guides: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the fields of `FIELD_LIMITS`, each of shape (1, steps, channels, size, size)."""
        unused = [fine] * (len(FaceFeatures._fields) - 3)
        fields = self.unet.compute_linear_fields(
            FaceFeatures(fine, medium, coarse, *unused),
            guides.expand(len(self.segment_weights), -1, -1, -1),
            self.segment_weights,
        )
        return tuple(fields[name][None] for name in FIELD_LIMITS)


class _Int8Linear(nn.Module):
    """Stores a linear layer's weights as int8, with a scale for each output channel.

    The arithmetic is in single precision, so a rating does not depend on the CPU's instructions.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weights = layer.weight.detach().T
        scales = (weights.abs().amax(0) / INT8_MAX).clamp(min=MIN_INT8_SCALE).half().float()
        quantized = (weights / scales).round().clamp(-INT8_MAX, INT8_MAX)
        self.weights = nn.Buffer(quantized.to(torch.int8).contiguous())
        self.scales = nn.Buffer(scales)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return x @ (self.weights.float() * self.scales) + self.bias


class _StepHead(nn.Module):
    """Replaces a `SegmentHead`: it applies every kernel to one sample, along the batch axis."""

    def __init__(self, kernels: Tensor) -> None:
        super().__init__()
        self.step_count = len(kernels)
        self.kernels = nn.Buffer(kernels.detach().flatten(0, 1))

    def forward(self, features: Tensor, segment_weights: Tensor) -> Tensor:
        planes = self.kernels @ features.reshape(features.shape[1], -1)
        return planes.view(self.step_count, -1, *features.shape[2:])


class _PiecewiseLinearScale(nn.Module):
    """`Scale.convert_to_units` for a scalar tensor."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        ratings = torch.tensor(scale.ratings, dtype=torch.float64)
        self.min_value = scale.values[0]
        self.starts = nn.Buffer(ratings[:-1].float())
        self.widths = nn.Buffer(ratings.diff().float())
        self.rises = nn.Buffer(torch.tensor(scale.values).diff().float())

    def forward(self, rating: Tensor) -> Tensor:
        fractions = ((rating - self.starts) / self.widths).clamp(0, 1)
        return self.min_value + (fractions * self.rises).sum()
