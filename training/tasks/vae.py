"""Trains the VAE by Eq. 3 of Helbling, "Oracle Guided Image Synthesis".

Either all of it is trained jointly, or the encoder of r is trained first and then frozen.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.common.arrays import IndexArray
from app.search.core.triplet_moments import Normal
from training.config.schema import SearchRecipe
from training.data.augmentation import apply_random_affine, apply_random_degradation
from training.data.search_dataset import SearchDataset
from training.data.triplet_sampling import TripletSampler
from training.engine.device import copy_to_device
from training.engine.image_ops import apply_gaussian_blur, convert_to_network_input
from training.engine.optimization import OptimizerWrapper, create_parameter_groups
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Step
from training.engine.trainer import Trainer
from training.models.backbones import VggFeatures
from training.models.vae import RelativeEncoder, VaeDecoderModel
from training.tasks.vae_inference import encode_rows, load_images
from training.tasks.vae_losses import (
    compute_kl_divergence,
    compute_leakage_loss,
    compute_perceptual_loss,
    compute_shape_loss,
    compute_triplet_loss,
    sample_normal,
)

ENCODER_LEARNING_RATE = 1e-3
ENCODER_KL_WEIGHT = 0.0003
LR_MULTIPLIERS = {"position_bias": 4}  # each position gets gradients from one pixel per image
MAX_GRAD_NORM = 1.0
CYCLE_INTERVAL = 4  # the cycle needs a second pass, so it is rarer and weighted accordingly
AVERAGE_IMAGE_COUNT = 256
AVERAGE_SHAPE_COUNT = 4096
SAMPLE_COUNT = 12


class TripletBatch(NamedTuple):
    """Images, and triplets of indices into them, of shape (triplets, 3)."""

    images: Tensor
    triplets: Tensor


class VaeBatch(NamedTuple):
    """Images from all datasets, in the order of the datasets."""

    images: Tensor
    dataset_indices: Tensor
    landmarks: Tensor | None  # for faces
    triplets: Tensor | None  # indices into `images`, if the encoder learns from triplets
    r: Normal | None  # precomputed, if the encoder is frozen


class RelativeEncoderTask(LossTask[TripletBatch]):
    """Trains r from triplets alone, so that it encodes nothing that belongs in z."""

    def __init__(
        self, recipe: SearchRecipe, dataset: SearchDataset, sampler: TripletSampler, spec: StageSpec
    ) -> None:
        self._recipe = recipe
        self._dataset = dataset
        self._sampler = sampler
        self._device = spec.device
        self.encoder = RelativeEncoder(recipe, load_pretrained=not spec.is_resumed).to(spec.device)
        super().__init__(
            batch_size=recipe.relative.batch_size,
            models={"encoder": self.encoder},
            optimizer=_create_optimizer(self.encoder, ENCODER_LEARNING_RATE),
            loss_weights={"sparsity": recipe.relative.sparsity_weight, "kl": ENCODER_KL_WEIGHT},
        )

    @override
    def sample_batch(self, step: Step) -> TripletBatch:
        rows, triplets = self._sampler.sample_triplets(self.batch_size, step.rng)
        images = convert_to_network_input(self._dataset.images.gather_rows(rows, self._device))
        subject = self._recipe.subject
        if subject.kind == "faces":  # no color jitter: skin and hair color may decide a triplet
            images = apply_random_affine(images, subject.size * 2 // 3)
            images = apply_random_degradation(images, step.rng)
        return TripletBatch(images, copy_to_device(triplets, self._device))

    @override
    def compute_losses(self, batch: TripletBatch, step: Step) -> dict[str, Tensor]:
        r = self.encoder(batch.images)
        scaled_r = self.encoder.scale_features(r)
        return {
            "triplet": compute_triplet_loss(scaled_r, batch.triplets, self._recipe.relative),
            "sparsity": self.encoder.scales.mean(),
            "kl": compute_kl_divergence(r),
        }


class VaeTask(LossTask[VaeBatch]):
    """The VAE and its losses. `train_vae` describes the arguments."""

    def __init__(
        self,
        recipe: SearchRecipe,
        datasets: Sequence[SearchDataset],
        sampler: TripletSampler | None,
        frozen_encoder: RelativeEncoder | None,
        spec: StageSpec,
    ) -> None:
        config = recipe.vae
        self._recipe = recipe
        self._datasets = datasets
        self._device = spec.device
        self._is_encoder_frozen = frozen_encoder is not None
        self._sampler = None if frozen_encoder or recipe.relative.loss == "none" else sampler
        self._samples: Tensor | None = None
        self.decoder_model = _create_decoder_model(recipe, datasets[0]).to(spec.device)
        models: dict[str, nn.Module] = {"decoder_model": self.decoder_model}
        if frozen_encoder:
            self.encoder = frozen_encoder
        else:
            self.encoder = RelativeEncoder(recipe, load_pretrained=not spec.is_resumed)
            models["encoder"] = self.encoder.to(spec.device)
        super().__init__(
            batch_size=config.batch_size,
            models=models,
            optimizer=_create_optimizer(nn.ModuleDict(models), config.learning_rate),
            loss_weights={
                "kl": config.kl_weight,
                "triplet": recipe.relative.weight,
                "sparsity": recipe.relative.weight * recipe.relative.sparsity_weight,
                "perceptual": config.perceptual_weight,
                "leakage": config.leak_weight,
                "cycle": CYCLE_INTERVAL * config.cycle_weight,
            },
        )

    @functools.cached_property
    def _frozen_features(self) -> list[Tensor]:
        """Each dataset's r, of shape (2, rows, dimensions). A completed run never computes it."""
        return [
            torch.stack(encode_rows(self.encoder, dataset, dataset.rows["train"]))
            for dataset in self._datasets
        ]

    @functools.cached_property
    def _perceptual_network(self) -> VggFeatures:
        # Construction draws random numbers, which must not change the first step after a resume.
        with torch.random.fork_rng(devices=[]):
            return VggFeatures().to(self._device)

    @override
    def sample_batch(self, step: Step) -> VaeBatch:
        device = self._device
        rows, triplets = self._sample_rows(step.rng)
        selections = list(zip(self._datasets, rows, strict=True))
        pixels = [dataset.images.gather_rows(indices, device) for dataset, indices in selections]
        landmarks = [
            dataset.landmarks.gather_rows(indices, device)
            for dataset, indices in selections
            if dataset.landmarks is not None
        ]
        r = None
        if self._is_encoder_frozen:
            pairs = zip(self._frozen_features, rows, strict=True)
            moments = [features[:, copy_to_device(indices, device)] for features, indices in pairs]
            r = Normal(*torch.cat(moments, 1))
        dataset_indices = np.repeat(range(len(rows)), [len(indices) for indices in rows])
        return VaeBatch(
            images=convert_to_network_input(torch.cat(pixels)),
            dataset_indices=copy_to_device(dataset_indices, device),
            landmarks=torch.cat(landmarks) if landmarks else None,
            triplets=None if triplets is None else copy_to_device(triplets, device),
            r=r,
        )

    @override
    def compute_losses(self, batch: VaeBatch, step: Step) -> dict[str, Tensor]:
        config = self._recipe.vae
        model = self.decoder_model
        images = batch.images
        r = batch.r or self.encoder(images)
        z = model.encode_z(images, r.mean, batch.landmarks)
        latent = torch.cat([sample_normal(r), sample_normal(z)], 1)
        decoded, flow = model.decoder(latent, batch.dataset_indices)
        self._samples = torch.stack([images[:SAMPLE_COUNT], decoded[:SAMPLE_COUNT].detach()])

        # Eq. 3: the reconstruction, the KL divergence and the triplet likelihood of Eq. 5.
        losses = {
            "reconstruction": functional.smooth_l1_loss(decoded, images, beta=0.05),
            "kl": compute_kl_divergence(r) + compute_kl_divergence(z),
        }
        if batch.triplets is not None:
            scaled_r = self.encoder.scale_features(r)
            losses["triplet"] = compute_triplet_loss(
                scaled_r, batch.triplets, self._recipe.relative
            )
            losses["sparsity"] = self.encoder.scales.mean()

        # The remaining terms are not in the paper. The expensive ones use half of the batch.
        half = slice(step.index // CYCLE_INTERVAL % 2, None, 2)
        if batch.landmarks is not None:
            losses["shape"] = compute_shape_loss(flow, batch.landmarks, model.average_shape)
        if config.perceptual_weight:
            losses["perceptual"] = compute_perceptual_loss(
                self._perceptual_network, decoded[half], images[half]
            )
        if config.z_size:
            losses["leakage"] = compute_leakage_loss(r.mean, z.mean)
        if config.z_size and config.cycle_weight and step.index % CYCLE_INTERVAL == 0:
            losses["cycle"] = self._compute_cycle_loss(
                r.mean.detach()[half], batch.dataset_indices[half]
            )
        return losses

    @override
    def render_samples(self) -> Tensor | None:
        return self._samples

    def _sample_rows(self, rng: np.random.Generator) -> tuple[list[IndexArray], IndexArray | None]:
        """Return each dataset's rows, and any triplets of indices into those of the first."""
        weights = np.array([*self._recipe.vae.dataset_weights.values()])
        counts = rng.multinomial(self.batch_size, weights / weights.sum())
        rows = [
            rng.choice(dataset.rows["train"], count)
            for dataset, count in zip(self._datasets, counts, strict=True)
        ]
        triplets = None
        if self._sampler:
            rows[0], triplets = self._sampler.sample_triplets(max(int(counts[0]), 3), rng)
        return rows, triplets

    def _compute_cycle_loss(self, r: Tensor, dataset_indices: Tensor) -> Tensor:
        """Decode `r` with a random z, and return the error of its encoding (Jha et al. 2018)."""
        z = torch.randn(len(r), self._recipe.vae.z_size, device=r.device)
        decoded, _ = self.decoder_model.decoder(torch.cat([r, z], 1), dataset_indices)
        # Blur and noise remove faint patterns in which the decoder could pass r to the encoder.
        blurred = apply_gaussian_blur(decoded, decoded.shape[-1] / 160)
        encoded = self.encoder(blurred + 0.015 * torch.randn_like(decoded))
        return ((encoded.mean - r) * self.encoder.scales.detach()).square().mean()


def train_relative_encoder(
    recipe: SearchRecipe, dataset: SearchDataset, sampler: TripletSampler, spec: StageSpec
) -> RelativeEncoder:
    """Train or resume the encoder of r on the triplets of `dataset`, and return it frozen."""
    torch.manual_seed(spec.seed)
    task = RelativeEncoderTask(recipe, dataset, sampler, spec)
    Trainer(spec).fit(task)
    return task.encoder.eval().requires_grad_(False)


def train_vae(
    recipe: SearchRecipe,
    datasets: Sequence[SearchDataset],
    sampler: TripletSampler | None,
    frozen_encoder: RelativeEncoder | None,
    spec: StageSpec,
) -> tuple[RelativeEncoder, VaeDecoderModel]:
    """Train or resume the VAE, and return both of its parts frozen.

    Args:
        recipe: The search recipe.
        datasets: One for each entry of `vae.sets`.
        sampler: The source of triplets in the first dataset, if there is one.
        frozen_encoder: A trained encoder of r, or None to train one jointly.
        spec: The stage's checkpoint, length and device.
    """
    torch.manual_seed(spec.seed)
    task = VaeTask(recipe, datasets, sampler, frozen_encoder, spec)
    Trainer(spec).fit(task)
    return (
        task.encoder.eval().requires_grad_(False),
        task.decoder_model.eval().requires_grad_(False),
    )


def _create_decoder_model(recipe: SearchRecipe, dataset: SearchDataset) -> VaeDecoderModel:
    rows = dataset.rows["train"]
    average_image = load_images(dataset, rows[:AVERAGE_IMAGE_COUNT], torch.device("cpu")).mean(0)
    average_shape = torch.zeros(0, 2)
    if dataset.landmarks is not None:
        average_shape = torch.from_numpy(dataset.landmarks[rows[:AVERAGE_SHAPE_COUNT]].mean(axis=0))
    return VaeDecoderModel(recipe, average_image, average_shape)


def _create_optimizer(model: nn.Module, learning_rate: float) -> OptimizerWrapper:
    groups = create_parameter_groups(model, LR_MULTIPLIERS)
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    return OptimizerWrapper(optimizer, learning_rate=learning_rate, max_grad_norm=MAX_GRAD_NORM)
