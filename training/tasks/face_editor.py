"""Trains the face U-Net adversarially (PC-GAN, Han et al. 2020, Eqs. 6 to 8)."""

from collections import defaultdict
from pathlib import Path
from typing import cast, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from app.common.errors import InputError, format_exception_summary
from training.config.portrait import LOSS_NAMES, FaceEditorConfig
from training.data.face_attributes import (
    AGE,
    ATTRIBUTES,
    compute_knot_weights,
    compute_segment_weights,
)
from training.data.face_batches import (
    HeadBatch,
    HeadDataset,
    crop_randomly,
    draw_pair_noise,
    sample_head_batch,
)
from training.engine.device import create_autocast
from training.engine.image_ops import resize_planes
from training.engine.moving_average import ExponentialMovingAverage
from training.engine.optimization import OptimizerWrapper
from training.engine.stage import StageSpec
from training.engine.task import Step, Task
from training.engine.trainer import Trainer
from training.models.face_rater import CROP_SIZE, FaceRater, ImageNetNormalization
from training.models.face_renderer import shade_images, warp_images
from training.models.face_unet import BACKGROUND, FaceUNet, compose_fields
from training.models.feature_discriminator import (
    create_discriminator,
    create_frozen_backbones,
    extract_dino_maps,
    extract_pixel_maps,
    extract_vgg_maps,
)
from training.tasks.face_priors import compute_penalties

FINAL_LEARNING_RATE_FACTOR = 0.04
SAMPLE_COUNT = 4
# The (attribute index, change in slider units) of each edited column of the sample grid.
SAMPLE_CHANGES = ((0, -20), (0, 20), (0, 45), (1, 1.2), (2, 30), (3, 25))


class FaceEditorTask(Task[HeadBatch]):
    """Updates the U-Net and the discriminator from one batch of matched pairs.

    Args:
        config: The recipe's `[editor]` table.
        dataset: The training heads and their pairs, on the training device.
        rater: The frozen rater of Eq. 7.
        pretrained: Whether the discriminator's frozen backbones load their weights.
    """

    def __init__(
        self, config: FaceEditorConfig, dataset: HeadDataset, rater: FaceRater, *, pretrained: bool
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.rater = rater
        self.device = dataset.images.device
        self.use_cuda_graph = config.use_cuda_graph
        self.generator = FaceUNet(config.widths, config.image_size // 2).to(self.device)
        self.discriminator = create_discriminator().to(self.device)
        self.dino, self.vgg = create_frozen_backbones(
            config.dino_size, self.device, pretrained=pretrained
        )
        self.normalize = ImageNetNormalization().to(self.device)
        self.elo_std = dataset.elo_ratings.std(0)
        self.gradient_rms = nn.Module()  # a running mean for each loss; 0 before the first step
        for name in LOSS_NAMES:
            self.gradient_rms.register_buffer(name, torch.zeros((), device=self.device))
        self.moving_average = ExponentialMovingAverage(self.generator, config.ema_steps)
        super().__init__(
            batch_size=config.batch_size,
            models={"generator": self.generator, "discriminator": self.discriminator},
            optimizers={
                "generator": OptimizerWrapper(
                    torch.optim.Adam(self.generator.parameters(), betas=(0.5, 0.99), fused=True),
                    learning_rate=config.learning_rate,
                    max_grad_norm=config.max_gradient_norm,
                ),
                "discriminator": OptimizerWrapper(
                    torch.optim.Adam(
                        self.discriminator.parameters(), betas=(0.0, 0.99), fused=True
                    ),
                    learning_rate=config.discriminator_learning_rate,
                ),
            },
            moving_averages={"generator": self.moving_average},
            extra_state={"gradient_rms": self.gradient_rms},
        )

    def load_initial_weights(self, path: Path) -> None:
        """Load a weights file: a dictionary of the "generator" and "discriminator" state dicts."""
        try:
            weights = torch.load(path, map_location="cpu", weights_only=True)
            for name, model in self.models.items():
                model.load_state_dict(weights[name])
        except Exception as error:  # a damaged pickle can raise nearly any type
            raise InputError(
                f"`editor.initial_weights` is {path}, which does not hold a generator and a "
                f"discriminator for `editor.widths` = {[*self.config.widths]}: "
                f"{format_exception_summary(error):.200}"
            ) from error
        self.moving_average.model.load_state_dict(self.generator.state_dict())

    @override
    def compute_learning_rate_factor(self, step: Step) -> float:
        warmup_factor = (step.index + 1) / self.config.warmup_steps
        decay_factor = FINAL_LEARNING_RATE_FACTOR + (1 - step.progress) / self.config.decay_fraction
        return min(warmup_factor, decay_factor, 1)

    @override
    def sample_batch(self, step: Step) -> HeadBatch:
        return sample_head_batch(self.dataset, self.batch_size)

    @override
    def update_models(self, batch: HeadBatch, step: Step) -> dict[str, Tensor]:
        config = self.config
        device = self.device
        metrics: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
        batch_size, _, _, size = batch.images.shape
        values = batch.source_values + 0.2 * self.generator.value_std * torch.randn_like(
            batch.source_values
        )
        noise = torch.randn(batch_size, 3, size // 2, size // 2, device=device)
        shaded, flow, foreground, penalties = self._shade_batch(batch, values, noise)

        # Real and edited images are both resampled once, at subpixel phases that vary alike. Some
        # pairs lose their background, which the generator cannot change.
        opacity = torch.where(draw_pair_noise(batch_size, 1, device) < -0.4, foreground, 1)
        backdrop = 0.45 + 0.3 * draw_pair_noise(batch_size, 1, device)
        jitter = resize_planes(torch.randn(batch_size, 2, 8, 8, device=device), size) * 1.5 / size
        real = warp_images(backdrop + opacity * (batch.images - backdrop), jitter)
        edited = warp_images(backdrop + opacity * (shaded.clamp(0, 1) - backdrop), flow + jitter)

        leaf = edited.detach().requires_grad_()
        images = torch.cat([torch.cat([real, leaf]), foreground.repeat(2, 1, 1, 1)], 1)
        losses = {"rating": self._compute_rating_loss(images, batch, metrics)}
        discriminator_losses = []
        for name in self.discriminator:
            losses[name], discriminator_loss = self._compute_adversarial_losses(
                name, images, batch, metrics
            )
            discriminator_losses.append(discriminator_loss)

        # Each loss's image gradient is scaled to a fixed RMS, so that the weights keep their
        # meaning while the discriminator learns.
        image_gradient = torch.zeros_like(leaf)
        for name, loss in losses.items():
            (gradient,) = torch.autograd.grad(loss, leaf, retain_graph=True)
            rms = gradient.square().mean().sqrt()
            running_rms = self.gradient_rms.get_buffer(name)
            running_rms.copy_(torch.where(running_rms > 0, running_rms.lerp(rms, 0.05), rms))
            image_gradient += config.loss_weights[name] * (gradient / (running_rms + 1e-12)).clamp(
                -15, 15
            )
        torch.stack(discriminator_losses).sum().backward(
            inputs=list(self.discriminator.parameters())
        )
        penalty = sum(config.penalty_weights[name] * value for name, value in penalties.items())
        (100 * ((edited * image_gradient).mean() + penalty)).backward()
        metrics["gradient_norm"] = self.optimizers["generator"].apply_gradients()
        self.optimizers["discriminator"].apply_gradients()
        return dict(metrics) | {name: value.detach() for name, value in penalties.items()}

    @override
    def render_samples(self) -> Tensor:
        generator = self.moving_average.model
        rows = torch.linspace(0, len(self.dataset.images) - 1, SAMPLE_COUNT).long().to(self.device)
        images = self.dataset.images[rows].permute(0, 3, 1, 2) / 255
        guides = self.dataset.guides[rows].float()
        values = self.dataset.values[rows]
        features = generator(images, guides, values, torch.randn_like(images[..., ::2, ::2]))
        columns = [images]
        for attribute_index, change in SAMPLE_CHANGES:
            targets = values.clone()
            targets[:, attribute_index] += change
            segment_weights = compute_segment_weights(values, targets)
            fields = compose_fields(
                generator.compute_linear_fields(features, guides, segment_weights), features
            )
            shaded = shade_images(images, fields, features.skin_chroma, generator.pixels_per_unit)
            columns.append(warp_images(shaded.clamp(0, 1), fields.flow).clamp(0, 1))
        return torch.stack(columns, 1)

    def _shade_batch(
        self, batch: HeadBatch, values: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """Return the shaded images, the flow, the foreground mask and the penalties."""
        with create_autocast(self.device):
            features = self.generator(batch.images, batch.guides, values, noise)
        segment_weights = compute_segment_weights(batch.source_values, batch.target_values)
        linear_fields = self.generator.compute_linear_fields(
            features, batch.guides, segment_weights
        )
        fields = compose_fields(linear_fields, features)
        shaded = shade_images(
            batch.images, fields, features.skin_chroma, self.generator.pixels_per_unit
        )
        background = features.class_logits.detach().softmax(1)[:, BACKGROUND, None]
        foreground = resize_planes(1 - background, shaded.shape[-1])
        return (
            shaded,
            fields.flow,
            foreground,
            compute_penalties(batch, features, linear_fields, fields, shaded),
        )

    def _extract_maps(self, name: str, crops: Tensor) -> list[Tensor]:
        """Return the feature maps that the heads of discriminator `name` score."""
        normalized = self.normalize(crops).contiguous(memory_format=torch.channels_last)
        if name == "dino":
            return extract_dino_maps(self.dino, normalized)
        if name == "vgg":
            return extract_vgg_maps(self.vgg, normalized)
        return extract_pixel_maps(normalized)

    def _compute_adversarial_losses(
        self, name: str, images: Tensor, batch: HeadBatch, metrics: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the generator's and the discriminator's loss (Eq. 6, as a hinge loss).

        `images` holds the real rows, then the edited rows, with the foreground as a fourth channel.
        """
        config = self.config
        if name == "dino":
            crops = crop_randomly(images, 0.875, 0.12, 0)
            crops = functional.interpolate(crops, config.dino_size, mode="bilinear", antialias=True)
        else:
            crops = crop_randomly(images, config.patch_half_width, 0.4, 0.05)
        real, edited = crops[:, :3].chunk(2)
        foreground = crops[: len(real), 3:].detach()
        heads = cast(nn.ModuleList, self.discriminator[name])
        gender_signs = (2 * batch.covariates[:, 0] - 1).repeat(2)
        with create_autocast(self.device):
            with torch.no_grad():
                real_maps = self._extract_maps(name, real)
            edited_maps = self._extract_maps(name, edited)
            logit_maps = [
                head(torch.cat(maps), gender_signs)
                for head, *maps in zip(heads, real_maps, edited_maps, strict=True)
            ]
        source_knots = compute_knot_weights(batch.source_values, batch.attribute_mask)[
            ..., None, None
        ]
        target_knots = compute_knot_weights(batch.target_values, batch.attribute_mask)[
            ..., None, None
        ]
        weights = batch.sample_weights.view(-1, 1, 1)
        mismatch_weights = (
            config.mismatch_weight * weights * (source_knots - target_knots).abs().sum(1) / 2
        )
        real_weights = (weights + mismatch_weights).roll(len(real) // 2, 0)
        generator_losses = []
        discriminator_losses = []
        for logits in logit_maps:
            real_logits, edited_logits = logits.chunk(2)
            # No edit changes the background, so its patches count little.
            patch_weights = functional.adaptive_avg_pool2d(foreground, logits.shape[-1])[:, 0] + 0.1
            matched = (real_logits * source_knots).sum(1)
            mismatched = (real_logits * target_knots).sum(1)
            generated = (edited_logits * target_knots).sum(1)
            hinge = (
                real_weights * functional.relu(1 - matched)
                + weights * functional.relu(1 + generated)
                + mismatch_weights * functional.relu(1 + mismatched)
            )
            discriminator_losses.append((patch_weights * hinge).mean())
            generator_losses.append(-(patch_weights * weights * generated).mean())
            for key, scores in (("edited", generated), ("mismatched", mismatched)):
                metrics[f"{name}_{key}_margin"] += (matched - scores).detach().mean() / len(heads)
        return torch.stack(generator_losses).sum(), torch.stack(discriminator_losses).sum()

    def _compute_rating_loss(
        self, images: Tensor, batch: HeadBatch, metrics: dict[str, Tensor]
    ) -> Tensor:
        """Return Eq. 7's loss. It also holds apparent gender, and age under the other sliders."""
        crops = crop_randomly(images[:, :3], 0.625, 0.03, 0.1875)
        real, edited = functional.interpolate(
            crops, CROP_SIZE, mode="bilinear", antialias=True
        ).chunk(2)
        with create_autocast(self.device):
            ratings = self.rater(edited)
            with torch.no_grad():
                real_ratings = self.rater(real)
        drift = ratings - real_ratings
        count = len(ATTRIBUTES)
        error = (
            (ratings[:, :count] - batch.target_elo_ratings) / self.elo_std * batch.attribute_mask
        ).sum(1)
        age_drift = drift[:, AGE] / self.elo_std[AGE] * (1 - batch.attribute_mask[:, AGE])
        gender_drift = ratings[:, count].clamp(-4, 4) - real_ratings[:, count].clamp(-4, 4)
        errors = torch.stack([error, 0.7 * age_drift, 0.3 * gender_drift])
        metrics["rating_error"] += error.detach().abs().mean()
        metrics["gender_drift"] += gender_drift.detach().abs().mean()
        losses = functional.smooth_l1_loss(
            errors, torch.zeros_like(errors), reduction="none", beta=0.5
        )
        return (losses * batch.sample_weights).mean()


def train_face_editor(
    config: FaceEditorConfig,
    dataset: HeadDataset,
    rater: FaceRater,
    spec: StageSpec,
    *,
    pretrained: bool,
) -> FaceUNet:
    """Train the U-Net, or resume its training, and return its moving average."""
    torch.manual_seed(spec.seed)
    task = FaceEditorTask(config, dataset, rater, pretrained=pretrained)
    if config.initial_weights and not spec.is_resumed:
        task.load_initial_weights(Path(config.initial_weights))
    Trainer(spec).fit(task)
    return task.moving_average.model
