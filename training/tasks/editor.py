"""Trains one generator against its discriminator (PC-GAN, Han et al. 2020, Eq. 10)."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.faces.face import INNER_FACE_WINDOW, CropWindow
from app.rendering.fields import FULL_IMAGE_LAYOUT, HEAD_LAYOUT, SKIN_LAYOUT
from training.data.edit_batches import EditBatch, EditBatchSampler
from training.engine.device import create_autocast
from training.engine.image_ops import resize_planes
from training.engine.moving_average import ExponentialMovingAverage
from training.engine.optimization import OptimizerWrapper, create_parameter_groups
from training.engine.stage import StageSpec
from training.engine.task import Step, Task
from training.engine.trainer import Trainer
from training.models.discriminator import Discriminator
from training.models.generator import Generator, GeneratorInput, PictureGenerator
from training.models.layers import compute_gradient_penalty, warp_image
from training.models.rating_network import RatingNetwork
from training.models.renderer import (
    apply_shading,
    compute_pixel_flow,
    get_pixels_per_unit,
    render_edit,
)
from training.models.two_stage_generator import HeadGenerator, SkinGenerator
from training.tasks.baselines.pixel_generator import PixelGenerator
from training.tasks.editor_losses import (
    compute_adversarial_loss,
    compute_blotch_loss,
    compute_identity_loss,
    compute_rating_loss,
    compute_tone_loss,
)
from training.tasks.generator_priors import set_pattern, set_template

WHOLE_HEAD_WINDOW = CropWindow(1)  # the area that datasets of whole heads cover
LR_MULTIPLIERS = {"atlas": 10}  # each cell of the atlas gets gradients from few samples
WARMUP_STEP_COUNT = 20
EMA_HORIZON_STEPS = 200
MAX_GRAD_NORM = 5.0
CYCLE_INTERVAL = 4  # the cycle needs a second pass of G, so it is rarer and weighted accordingly
IDENTITY_FEATURE_INDEX = 2  # the rating backbone's feature map that the identity loss compares
FIELD_GENERATORS = {
    HEAD_LAYOUT.name: HeadGenerator,
    SKIN_LAYOUT.name: SkinGenerator,
    FULL_IMAGE_LAYOUT.name: PictureGenerator,
}


class EditorTask(Task[EditBatch]):
    """A generator G and a discriminator D, trained with a frozen rating network E."""

    def __init__(
        self, sampler: EditBatchSampler, rating_network: RatingNetwork, spec: StageSpec
    ) -> None:
        config = sampler.config
        self._sampler = sampler
        self._layout = sampler.stage
        self._rating_network = rating_network
        self._device = spec.device
        self.generator = _create_generator(sampler, fit_priors=not spec.is_resumed).to(spec.device)
        self.average = ExponentialMovingAverage(self.generator, EMA_HORIZON_STEPS)
        self.discriminator = Discriminator(self._layout, len(sampler.knots)).to(spec.device)
        self._loss_weights = {
            "adversarial": config.adversarial_weight,
            "sparsity": config.sparsity_weight,
            "rating": config.rating_weight,
            "identity": config.identity_weight,
            "smoothness": config.smoothness_weight,
            "tone": config.tone_weight,
            "blotch": config.blotch_weight,
            "cycle": CYCLE_INTERVAL * config.cycle_weight,
        }
        models: dict[str, nn.Module] = {
            "generator": self.generator,
            "discriminator": self.discriminator,
        }
        super().__init__(
            batch_size=config.batch_size,
            models=models,
            optimizers={
                name: _create_optimizer(model, config.learning_rate)
                for name, model in models.items()
            },
            moving_averages={"generator": self.average},
        )

    @override
    def compute_learning_rate_factor(self, step: Step) -> float:
        return min(1, (step.index + 1) / WARMUP_STEP_COUNT, 2.2 - 2 * step.progress)

    @override
    def sample_batch(self, step: Step) -> EditBatch:
        return self._sampler.sample_batch(step.rng, self._device)

    @override
    def update_models(self, batch: EditBatch, step: Step) -> dict[str, Tensor]:
        layout = self._layout
        inputs = GeneratorInput(*batch[:5])
        fields = self.generator.predict_edit(inputs)
        shaded = apply_shading(batch.images, fields, layout)
        flow = compute_pixel_flow(fields, layout)
        real = batch.images
        edited = shaded
        if flow is not None:
            # Both are resampled once at a random offset, so D cannot detect the warp by its blur.
            offsets = torch.rand(len(flow), 2, 1, 1, device=self._device) - 0.5
            jitter = max(1, layout.size / 40) * offsets
            real = warp_image(real, jitter)
            edited = warp_image(shaded, flow + jitter)
        real_features = self._compute_rating_features(real)
        edited_features = self._compute_rating_features(edited)

        # Eq. 6: D gets the edited image with a corrupted target rating.
        detached_features = [features.detach() for features in edited_features]
        real_outputs = self.discriminator(real, batch.guides, batch.tones, real_features)
        outputs = self.discriminator(edited.detach(), batch.guides, batch.tones, detached_features)
        discriminator_loss = (
            compute_adversarial_loss(real_outputs, batch.source_knot_weights, is_real=True)
            + compute_adversarial_loss(outputs, batch.target_knot_weights, is_real=False)
        ) / 2
        self.optimizers["discriminator"].minimize_loss(discriminator_loss)

        outputs = self.discriminator(edited, batch.guides, batch.tones, edited_features)
        losses = {
            "adversarial": compute_adversarial_loss(
                outputs, batch.target_knot_weights, is_real=True
            ),
            "sparsity": (fields / self.generator.field_scales).abs().mean(),
        }
        if flow is not None:
            # Eq. 7: E must recover the target rating from the edited image.
            ratings, _ = self._rating_network.predict_rating(edited_features[-1])
            losses["rating"] = compute_rating_loss(
                ratings, batch.target_ratings, batch.target_sigmas
            )
            losses["identity"] = compute_identity_loss(
                edited_features[IDENTITY_FEATURE_INDEX], real_features[IDENTITY_FEATURE_INDEX]
            )
            losses["smoothness"] = compute_gradient_penalty(flow)
        if layout == HEAD_LAYOUT:
            losses["tone"] = compute_tone_loss(inputs, shaded)
            losses["blotch"] = compute_blotch_loss(batch.guides, fields[:, :1])
        if self._loss_weights["cycle"] and step.index % CYCLE_INTERVAL == 0:
            # The reverse edit must restore the original.
            reverse_inputs = inputs.reverse_edit(warp_image(shaded, flow))
            reverse_fields = self.generator.predict_edit(reverse_inputs)
            restored = render_edit(reverse_inputs.images, reverse_fields, layout)
            losses["cycle"] = functional.l1_loss(restored, batch.images)

        # Eq. 10: G minimizes the weighted sum.
        terms = [self._loss_weights[name] * loss for name, loss in losses.items()]
        gradient_norm = self.optimizers["generator"].minimize_loss(torch.stack(terms).sum())
        return {"discriminator": discriminator_loss, **losses, "gradient_norm": gradient_norm}

    @override
    def render_samples(self) -> Tensor:
        torch.manual_seed(0)
        batch = self._sampler.sample_batch(np.random.default_rng(0), self._device)
        fields = self.average.model.predict_edit(GeneratorInput(*batch[:5]))
        return torch.stack([batch.images, render_edit(batch.images, fields, self._layout)])

    def _compute_rating_features(self, images: Tensor) -> list[Tensor]:
        """Return E's feature maps, or none for skin patches, which E cannot rate."""
        if self._layout == SKIN_LAYOUT:
            return []
        if self._layout == HEAD_LAYOUT:
            images = _crop_inner_face(images)
        images = resize_planes(images, self._rating_network.image_size)
        with create_autocast(self._device):
            return [features.float() for features in self._rating_network.backbone(images)]


def train_generator(
    sampler: EditBatchSampler, rating_network: RatingNetwork, spec: StageSpec
) -> Generator:
    """Train or resume the generator for `sampler`, and return its frozen moving average."""
    torch.manual_seed(spec.seed)
    task = EditorTask(sampler, rating_network, spec)
    Trainer(spec).fit(task)
    return task.average.model


def _create_generator(sampler: EditBatchSampler, *, fit_priors: bool) -> Generator:
    config = sampler.config
    if config.architecture == "pixels":
        return PixelGenerator(sampler.stage, sampler.knots, config)
    generator = FIELD_GENERATORS[sampler.stage.name](sampler.stage, sampler.knots, config)
    if fit_priors and isinstance(generator, SkinGenerator) and config.pattern_face_count:
        set_pattern(generator, sampler.samplers, config.pattern_face_count)
    if fit_priors and isinstance(generator, HeadGenerator) and config.template_scale:
        set_template(generator, sampler.samplers, outline_only=config.outline_only)
    return generator


def _create_optimizer(model: nn.Module, learning_rate: float) -> OptimizerWrapper:
    groups = create_parameter_groups(model, LR_MULTIPLIERS)
    optimizer = torch.optim.Adam(groups, betas=(0.5, 0.99), fused=True)
    return OptimizerWrapper(optimizer, learning_rate=learning_rate, max_grad_norm=MAX_GRAD_NORM)


def _crop_inner_face(images: Tensor) -> Tensor:
    """Return the rating window of images that show either the whole head or only that window."""
    pixels_per_unit = get_pixels_per_unit(HEAD_LAYOUT)
    side = round(2 * INNER_FACE_WINDOW.half_width * pixels_per_unit)
    left = (images.shape[-1] - side) // 2
    if left <= 0:
        return images
    top = left + round((INNER_FACE_WINDOW.center_y - WHOLE_HEAD_WINDOW.center_y) * pixels_per_unit)
    return images[..., top : top + side, left : left + side]
