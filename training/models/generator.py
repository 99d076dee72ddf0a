"""The generator G of PC-GAN, which here predicts edit fields for each step between two knots."""

from typing import NamedTuple, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.faces.conditioning import CANONICAL_X, CANONICAL_Y, HAIR_MASK
from app.rendering.fields import FieldLayout
from training.config.schema import GeneratorConfig
from training.engine.device import create_autocast
from training.engine.image_ops import apply_gaussian_blur, resize_planes
from training.models.layers import create_conv_block
from training.models.unet import UNet

ATLAS_CHANNELS = 8
OUTPUT_GAIN = 0.6


class GeneratorInput(NamedTuple):
    """A batch of n edits to predict."""

    images: Tensor  # (n, 3, side, side), from 0 to 1
    guides: Tensor  # the conditioning maps
    tones: Tensor  # (n, 3), the skin tones
    step_weights: Tensor  # (n, steps), from y to y'
    endpoints: Tensor  # (n, 2): y and y', from -1 to 1 along the slider

    def reverse_edit(self, edited_images: Tensor) -> GeneratorInput:
        """Return the request that edits `edited_images` from y' back to y."""
        return self._replace(
            images=edited_images,
            step_weights=self.step_weights.roll(self.step_weights.shape[1] // 2, 1),
            endpoints=self.endpoints.flip(1),
        )


class Generator(nn.Module):
    """The base of all generators. `forward` returns what a pack holds: the fields of every step.

    Attributes:
        output_names: The ONNX names of the outputs of `forward`.
        step_count: The number of steps: upward between each two knots, and then downward.
        field_scales: A typical magnitude of each field, of shape (fields, 1, 1).
    """

    output_names: tuple[str, ...] = ("fields",)

    def __init__(self, layout: FieldLayout, knots: tuple[float, ...]) -> None:
        super().__init__()
        self.layout = layout
        self.knots = knots
        self.step_count = 2 * (len(knots) - 1)
        scales = [0.15 * (high - low) for low, high in layout.limits.values()]
        self.field_scales = nn.Buffer(torch.tensor(scales)[:, None, None], persistent=False)

    @override
    def forward(self, image: Tensor, guides: Tensor, tone: Tensor) -> tuple[Tensor, ...]:
        return (self.mix_fields(image, guides, tone, self._create_identity_weights(image)),)

    def predict_edit(self, inputs: GeneratorInput) -> Tensor:
        """Return the fields of each requested edit, of shape (n, fields, side, side)."""
        weights = inputs.step_weights[:, None]
        return self.mix_fields(inputs.images, inputs.guides, inputs.tones, weights)[:, 0]

    def mix_fields(self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor) -> Tensor:
        """Sum the steps by `weights` (n, mixes, steps), to shape (n, mixes, fields, side, side)."""
        raise NotImplementedError

    def _create_identity_weights(self, image: Tensor) -> Tensor:
        return torch.eye(self.step_count, device=image.device).expand(len(image), -1, -1)


class FieldGenerator(Generator):
    """A U-Net whose position embedding is a learned atlas, indexed by canonical coordinates."""

    def __init__(
        self,
        layout: FieldLayout,
        knots: tuple[float, ...],
        widths: tuple[int, ...],
        in_channels: int,
        out_channels: int,
    ) -> None:
        super().__init__(layout, knots)
        side = layout.size // 2
        self.atlas = nn.Parameter(0.3 * torch.randn(1, ATLAS_CHANNELS, side, side))
        self.stem = create_conv_block(in_channels, widths[0], 4, 2)
        self.context_projection = nn.Conv2d(ATLAS_CHANNELS + HAIR_MASK + 1, widths[0], 1)
        self.unet = UNet(widths)
        # Each step has its own output weights, and also shares those of its direction and of its
        # reverse, so that rare steps learn from common ones.
        self.output = nn.Parameter(torch.zeros(2, len(knots), out_channels, widths[0]))

    def _compute_features(self, x: Tensor, guides: Tensor) -> Tensor:
        """Return the U-Net's output, at half the resolution of `x`."""
        guides = resize_planes(guides, x.shape[-1] // 2)
        atlas = self._sample_canonical_maps(self.atlas, guides)
        distances = torch.tanh(8 * guides[:, 3:6])
        context = torch.cat([atlas, guides[:, :3], distances, guides[:, 6:]], 1)
        with create_autocast(x.device, enabled=self.training):
            x = self.stem(x.contiguous(memory_format=torch.channels_last))
            x = x + self.context_projection(context.contiguous(memory_format=torch.channels_last))
            return self.unet(x).float()

    def _project_features(
        self, features: Tensor, weights: Tensor, channels: slice = slice(None)
    ) -> Tensor:
        """Apply the output layer. Mixing its weights first is cheaper than mixing its outputs."""
        directed = self.output[:, 1:] + self.output[:, :1] / 2
        per_step = (directed - directed.flip(0) / 2).flatten(0, 1)[:, channels] * OUTPUT_GAIN
        mixed = torch.einsum("bms,scf->bmcf", weights, per_step).flatten(1, 2)
        outputs = mixed @ features.flatten(2)
        return outputs.reshape(len(features), weights.shape[1], -1, *features.shape[2:])

    def _sample_canonical_maps(self, maps: Tensor, guides: Tensor) -> Tensor:
        """Sample `maps` of shape (1, c, h, w) at each pixel's canonical coordinates."""
        window = self.layout.window
        points = torch.stack([guides[:, CANONICAL_X], guides[:, CANONICAL_Y] - window.center_y], -1)
        grid = (points / window.half_width).flatten(0, 1)[None]
        samples = functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
        return samples[0].unflatten(1, (len(guides), -1)).transpose(0, 1)


class PictureGenerator(FieldGenerator):
    """Edits whole images, with an unmasked color change and a warp."""

    def __init__(
        self, layout: FieldLayout, knots: tuple[float, ...], config: GeneratorConfig
    ) -> None:
        super().__init__(layout, knots, config.widths, in_channels=3, out_channels=15)

    @override
    def mix_fields(self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor) -> Tensor:
        features = self._compute_features(4 * image - 2, guides)
        gain, subpixels, flow = self._project_features(features, weights).split([1, 12, 2], 2)
        size = image.shape[-1]
        gain, flow = (resize_fields(apply_gaussian_blur(x, 0.6), size) for x in (gain, flow))
        return torch.cat([gain, shuffle_subpixels(subpixels, 0.75), flow], 2) * self.field_scales


def resize_fields(fields: Tensor, size: int) -> Tensor:
    """Resize fields of shape (n, mixes, c, side, side) to a side of `size`."""
    return resize_planes(fields.flatten(1, 2), size).unflatten(1, fields.shape[1:3])


def shuffle_subpixels(subpixels: Tensor, sigma: float) -> Tensor:
    """Double the resolution by pixel shuffle, and blur its checkerboard pattern by `sigma`."""
    planes = apply_gaussian_blur(functional.pixel_shuffle(subpixels.flatten(0, 1), 2), sigma)
    return planes.unflatten(0, subpixels.shape[:2])
