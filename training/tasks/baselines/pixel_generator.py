"""PC-GAN's original generator: a ResNet that outputs pixels, with its change encoded as fields."""

from typing import Literal, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.rendering.fields import FieldLayout
from training.config.schema import GeneratorConfig
from training.engine.device import create_autocast
from training.models.generator import Generator, GeneratorInput

RESIDUAL_BLOCK_COUNT = 9


class ResidualBlock(nn.Module):
    """Two normalized convolutions with a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _create_normalized_conv(width, width), nn.ReLU(), _create_normalized_conv(width, width)
        )

    @override
    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class PixelGenerator(Generator):
    """Generates the whole image at the target rating. `config.widths[0]` is its base width."""

    def __init__(
        self, layout: FieldLayout, knots: tuple[float, ...], config: GeneratorConfig
    ) -> None:
        super().__init__(layout, knots)
        self.network = create_resnet_generator(config.widths[0])

    @override
    def predict_edit(self, inputs: GeneratorInput) -> Tensor:
        outputs = self._generate_images(inputs.images, inputs.endpoints[:, 1])
        return _convert_to_fields(outputs - inputs.images)

    @override
    def mix_fields(self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor) -> Tensor:
        """Take each step as the difference between the outputs at its two knots."""
        knots = image.new_tensor(self.knots)
        targets = 2 * (knots - knots[0]) / (knots[-1] - knots[0]) - 1
        outputs = torch.stack(
            [
                self._generate_images(image, target.expand(len(image)))
                for target in targets.unbind()
            ],
            1,
        )
        upward_steps = outputs[:, 1:] - outputs[:, :-1]
        steps = torch.cat([upward_steps, -upward_steps], 1)
        return _convert_to_fields(torch.einsum("bms,bscyx->bmcyx", weights, steps))

    def _generate_images(self, images: Tensor, targets: Tensor) -> Tensor:
        plane = targets[:, None, None, None].expand_as(images[:, :1])
        with create_autocast(images.device, enabled=self.training):
            return (self.network(torch.cat([2 * images - 1, plane], 1)).float() + 1) / 2


def create_resnet_generator(width: int = 64) -> nn.Sequential:
    """Return a network from RGB and a rating plane to RGB. The default `width` is the paper's."""
    layers: list[nn.Module] = [
        # Normalizing the first convolution would cancel the constant rating plane.
        nn.Conv2d(4, width, 7, padding=3, padding_mode="reflect"),
        nn.ReLU(),
    ]
    for in_channels in (width, 2 * width):
        layers += [_create_normalized_conv(in_channels, 2 * in_channels, stride=2), nn.ReLU()]
    layers += [ResidualBlock(4 * width) for _ in range(RESIDUAL_BLOCK_COUNT)]
    for out_channels in (2 * width, width):
        upsampling = nn.ConvTranspose2d(2 * out_channels, out_channels, 3, 2, 1, 1)
        layers += [upsampling, nn.InstanceNorm2d(out_channels), nn.ReLU()]
    layers += [nn.Conv2d(width, 3, 7, padding=3, padding_mode="reflect"), nn.Tanh()]
    return nn.Sequential(*layers)


def _create_normalized_conv(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    padding_mode: Literal["zeros", "reflect"] = "zeros" if stride > 1 else "reflect"
    layer = nn.Conv2d(in_channels, out_channels, 3, stride, 1, padding_mode=padding_mode)
    return nn.Sequential(layer, nn.InstanceNorm2d(out_channels))


def _convert_to_fields(color_change: Tensor) -> Tensor:
    """Insert a zero gain field before the three colors, and two zero flow fields after them."""
    return functional.pad(color_change, (0, 0, 0, 0, 1, 2))
