"""The two generators of a face slider: shape and shading, and then creases and texture."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.rendering.fields import HEAD_LAYOUT, SKIN_LAYOUT, FieldLayout
from training.config.schema import GeneratorConfig
from training.engine.image_ops import apply_gaussian_blur, compute_luma, resize_planes
from training.models import masks
from training.models.generator import FieldGenerator, resize_fields, shuffle_subpixels

TEMPLATE_SIZE = 80
HAIR_SIGMA = 8  # cells of the U-Net's output. Finer changes of color look like stains
HAIR_GAIN, HAIR_SATURATION, HAIR_LIFT = 0.7, 1.2, 0.3  # of a full change
MAX_HAIR_CHANGE = 3.0  # full changes over the whole slider
HAIR_OUTPUT_SCALE = 0.19  # of a full change
SHADING_SIGMA, NECK_SIGMA = 1.3, 4  # pixels
PATTERN_BANDS = 2
PATTERN_STRENGTH_RANGE = 0.3
# The limits of one step on existing lines. A higher gain would exaggerate freckles.
MAX_LINE_GAIN, MAX_LINE_REDUCTION = 0.3, 0.7


class HeadGenerator(FieldGenerator):
    """Predicts the warp, the skin's shading and the hair's color."""

    def __init__(
        self, layout: FieldLayout, knots: tuple[float, ...], config: GeneratorConfig
    ) -> None:
        super().__init__(HEAD_LAYOUT, knots, config.widths, in_channels=3, out_channels=10)
        self._config = config
        self.output_names = ("fields", "hair") if config.edit_hair else ("fields",)
        self.template = nn.Buffer(torch.zeros(1, 2, TEMPLATE_SIZE, TEMPLATE_SIZE))  # for one unit
        step_lengths = torch.tensor(knots, dtype=torch.float32).diff()
        self.step_lengths = nn.Buffer(torch.cat([step_lengths, -step_lengths]), persistent=False)

    @override
    def forward(self, image: Tensor, guides: Tensor, tone: Tensor) -> tuple[Tensor, ...]:
        return self._predict_fields_and_hair(
            image, guides, tone, self._create_identity_weights(image)
        )

    @override
    def mix_fields(self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor) -> Tensor:
        return self._predict_fields_and_hair(image, guides, tone, weights)[0]

    def _predict_fields_and_hair(
        self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the fields and, if hair is edited, the hair's contribution to them."""
        size = image.shape[-1]
        config = self._config
        features = self._compute_features(masks.normalize_by_skin(image, tone), guides)
        subpixels, color, flow = self._project_features(features, weights, slice(8)).split(
            [4, 2, 2], 2
        )
        # Finer shading would form blotches, and lines belong to the skin generator.
        gain = shuffle_subpixels(subpixels, SHADING_SIGMA)
        face = masks.compute_face_mask(guides)[:, None]
        tones = torch.cat(
            [gain, resize_fields(apply_gaussian_blur(color, 1.5) * config.edit_color, size)], 2
        )
        tones = (
            face * tones + (1 - face) * apply_gaussian_blur(tones, NECK_SIGMA)
        ) * self.field_scales[:3]
        mask = (
            masks.compute_skin_mask(guides)
            * masks.compute_highlight_attenuation(image)
            * masks.compute_non_scalp_mask(guides)
        )
        hair = (
            [self._predict_hair_tones(features, image, guides, weights)] if config.edit_hair else []
        )
        tones = sum(hair, tones * mask[:, None])
        change = (weights * self.step_lengths).sum(2)[..., None, None, None]
        template_flow = (
            config.template_scale
            * change
            * self._sample_canonical_maps(self.template, guides)[:, None]
        )
        flow = (
            template_flow
            + resize_fields(apply_gaussian_blur(flow, 1.5), size)
            * self.field_scales[3:]
            * config.learn_flow
        )
        return torch.cat([tones, flow * masks.compute_flow_mask(guides)[:, None]], 2), *hair

    def _predict_hair_tones(
        self, features: Tensor, image: Tensor, guides: Tensor, weights: Tensor
    ) -> Tensor:
        """Return gain, saturation and lift. Gain keeps lifted hair from losing its contrast."""
        mask, dense = masks.compute_refined_hair_masks(image, guides)
        raw = self._project_features(features, self._create_identity_weights(image), slice(8, None))
        smoothed = (
            _smooth_with_weights(raw, resize_planes(mask, raw.shape[-1])[:, None])
            * HAIR_OUTPUT_SCALE
        )
        # Each step is bounded, or the sum would pass its limits and flatten the mask's soft edge.
        bounds = (MAX_HAIR_CHANGE * self.step_lengths.abs() / (self.knots[-1] - self.knots[0]))[
            :, None, None, None
        ]
        mixed = torch.einsum("bms,bscyx->bmcyx", weights, bounds * torch.tanh(smoothed / bounds))
        color, lightness = resize_fields(mixed, image.shape[-1]).unbind(2)
        gain = HAIR_GAIN * lightness * dense
        tones = torch.stack([gain, HAIR_SATURATION * color - gain, HAIR_LIFT * lightness], 2)
        return tones * mask[:, None]


class SkinGenerator(FieldGenerator):
    """Scales existing lines and a fixed `pattern`, since a small free GAN draws streaks."""

    def __init__(
        self, layout: FieldLayout, knots: tuple[float, ...], config: GeneratorConfig
    ) -> None:
        super().__init__(
            SKIN_LAYOUT, knots, config.widths, in_channels=4, out_channels=3 + PATTERN_BANDS
        )
        side = SKIN_LAYOUT.size if config.pattern_face_count else 2
        self.pattern = nn.Buffer(torch.zeros(1, PATTERN_BANDS, side, side))
        self.pattern_weights = nn.Buffer(torch.zeros(self.step_count))  # per step

    @override
    def mix_fields(self, image: Tensor, guides: Tensor, tone: Tensor, weights: Tensor) -> Tensor:
        size = image.shape[-1]
        x = torch.cat(
            [masks.normalize_by_skin(image, tone), masks.compute_local_contrast(image)], 1
        )
        mixes = torch.cat([torch.eye(self.step_count, device=x.device), self.pattern_weights[None]])
        raw = self._project_features(
            self._compute_features(x, guides), mixes.expand(len(x), -1, -1)
        )
        raw = apply_gaussian_blur(functional.avg_pool2d(raw.flatten(1, 2), 2), 1).unflatten(
            1, raw.shape[1:3]
        )

        # D soon memorizes the pattern, so G must not be able to remove it.
        strength = 1 + PATTERN_STRENGTH_RANGE * torch.tanh(resize_planes(raw[:, -1, 3:], size))
        positions = resize_planes(guides[:, :2], size)
        pattern = (strength * self._sample_canonical_maps(self.pattern, positions)).sum(
            1, keepdim=True
        )
        pattern = pattern.minimum(0.8 / compute_luma(image).clamp(min=0.5) - 0.8)  # short of white
        pattern_weight = (weights * self.pattern_weights).sum(2)[..., None, None]

        line_gains = raw[:, :-1, :3] / 2
        bound = torch.where(line_gains > 0, MAX_LINE_GAIN, MAX_LINE_REDUCTION)
        line_gains = torch.einsum(
            "bms,bscyx->bmcyx", weights, bound * torch.tanh(line_gains / bound)
        )
        dark, middle, detail = resize_fields(line_gains, size).unbind(2)
        dark_lines, middle_lines = _extract_line_bands(image)
        crease = pattern_weight * pattern + dark * dark_lines + middle * middle_lines
        mask = resize_planes(masks.compute_crease_mask(resize_planes(guides, size // 2)), size)
        return torch.stack([crease, 0.4 * detail], 2) * mask[:, None]


def _smooth_with_weights(fields: Tensor, weights: Tensor) -> Tensor:
    """Blend local and global weighted means, so that a beard changes with the hair."""
    total, weight = (
        apply_gaussian_blur(x, HAIR_SIGMA) + 2 * x.mean((-2, -1), keepdim=True)
        for x in (fields * weights, weights)
    )
    return total / (weight + 1e-3)


def _extract_line_bands(image: Tensor) -> tuple[Tensor, Tensor]:
    """Return thin dark lines and folds, with strong edges such as glasses saturated."""
    lightness = torch.log(compute_luma(image) + 0.05)
    fine, middle, broad = (
        apply_gaussian_blur(lightness, sigma) for sigma in (1, 3, masks.CREASE_SIGMA)
    )
    dark, folds = (0.2 * torch.tanh(5 * band) for band in (fine - middle, middle - broad))
    return dark.clamp(max=0), folds
