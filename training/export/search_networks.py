"""A trained VAE in the form that a search pack holds: with the unused dimensions of r dropped."""

import torch
from torch import Tensor, nn

from app.search.core.triplet_moments import Normal
from training.models.vae import RelativeEncoder, VaeDecoderModel

COVARIANCE_JITTER = 1e-6  # keeps a covariance positive definite


class PackEncoder(nn.Module):
    """Encodes an image to r, along the columns of `axes` and relative to `center`."""

    def __init__(self, encoder: RelativeEncoder, center: Tensor, axes: Tensor) -> None:
        super().__init__()
        self.encoder = encoder
        self.sigma_factor = 1.0
        self.center = nn.Buffer(center)
        self.axes = nn.Buffer(axes)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the σ of r."""
        mean, sigma = self.project_features(self.encoder(image))
        return mean, sigma

    def project_features(self, standard: Normal) -> Normal:
        """Map the encoder's unscaled features to the pack's r."""
        mean, sigma = self.encoder.scale_features(
            Normal(standard.mean - self.center, standard.sigma)
        )
        variance = sigma.square() @ self.axes.square()
        return Normal(mean @ self.axes, self.sigma_factor * variance.sqrt())


class PackDecoder(nn.Module):
    """Decodes the pack's r, followed by a standard normal z, in the look of the first dataset."""

    def __init__(self, model: VaeDecoderModel, to_latent: Tensor, center: Tensor) -> None:
        super().__init__()
        self.decoder = model.decoder
        self.to_latent = nn.Buffer(to_latent)
        self.center = nn.Buffer(center)

    def forward(self, latent: Tensor) -> tuple[Tensor]:
        """Return the image."""
        first_dataset = latent.new_zeros(1, dtype=torch.long)
        return (self.decoder(latent @ self.to_latent + self.center, first_dataset)[0],)


def select_axes(r: Tensor, min_variance_fraction: float) -> Tensor:
    """Return the axes to keep as columns, widest first: principal axes, if any may be dropped."""
    covariance = compute_covariance(r)
    if min_variance_fraction:
        variances, axes = torch.linalg.eigh(covariance)
    else:
        variances = covariance.diag()
        axes = torch.eye(len(covariance), device=r.device)
    count = max(1, int((variances >= min_variance_fraction * variances.sum()).sum()))
    return axes[:, variances.argsort(descending=True)[:count]]


def compute_covariance(rows: Tensor) -> Tensor:
    """Return the positive definite covariance of `rows`, which has the shape (n, d)."""
    centered = rows - rows.mean(0)
    jitter = COVARIANCE_JITTER * torch.eye(rows.shape[1], device=rows.device)
    return centered.T @ centered / len(rows) + jitter
