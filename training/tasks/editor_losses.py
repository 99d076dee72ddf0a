"""The losses of a generator. Equation numbers refer to PC-GAN (Han et al. 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from training.engine.image_ops import apply_gaussian_blur
from training.models.discriminator import PatchLogits
from training.models.generator import GeneratorInput
from training.models.masks import apply_smoothstep, compute_bare_skin_mask, compute_skin_mask

TONE_SIGMA = 5.0  # pixels
BLOTCH_SIGMA = 2.0  # pixels


def compute_adversarial_loss(
    outputs: Sequence[PatchLogits], knot_weights: Tensor, *, is_real: bool
) -> Tensor:
    """Return the cross-entropy of Eq. 6, averaged over patches and heads.

    Args:
        outputs: The discriminator's outputs.
        knot_weights: The condition y as interpolation weights, of shape (n, knots).
        is_real: Whether the target class is real or edited.
    """
    losses = []
    for logits, weights in outputs:
        log_probabilities = logits.log_softmax(1).unflatten(1, (2, -1))[:, 0 if is_real else 1]
        patch_losses = -(log_probabilities * knot_weights[..., None, None]).sum(1)
        if weights is None:
            losses.append(patch_losses.mean())
        else:
            losses.append((patch_losses * weights).sum() / (weights.sum() + 1e-6))
    return torch.stack(losses).mean()


def compute_rating_loss(ratings: Tensor, targets: Tensor, target_sigmas: Tensor) -> Tensor:
    """Return Eq. 7 without its log term, which is constant. Without a σ, it is a squared error."""
    sigmas = target_sigmas.where(target_sigmas > 0.01, 1)
    return ((ratings - targets) / sigmas).square().mean() / 2


def compute_identity_loss(edited_features: Tensor, real_features: Tensor) -> Tensor:
    """Return the squared change of a feature map, relative to its variance."""
    return functional.mse_loss(edited_features, real_features) / (real_features.var() + 1e-8)


def compute_tone_loss(inputs: GeneratorInput, shaded_images: Tensor) -> Tensor:
    """Return the relative change of skin color over areas that are wider than a fold."""
    mask = compute_bare_skin_mask(inputs.images, inputs.guides, inputs.tones)
    change = apply_gaussian_blur((shaded_images - inputs.images) * mask, TONE_SIGMA)
    return (change / (inputs.tones[..., None, None] + 0.1)).abs().mean() / (mask.mean() + 1e-3)


def compute_blotch_loss(guides: Tensor, gain: Tensor) -> Tensor:
    """Return the mean high-frequency magnitude of the `gain` field in the interior of the skin."""
    mask = apply_smoothstep(apply_gaussian_blur(compute_skin_mask(guides), BLOTCH_SIGMA), 0.9, 1)
    highpass = gain - apply_gaussian_blur(gain, BLOTCH_SIGMA)
    return (highpass.abs() * mask).sum() / (mask.sum() + 1)
