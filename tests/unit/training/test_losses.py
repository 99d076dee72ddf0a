"""The losses of the rating network, the generator and the VAE, on known values."""

import math

import pytest
import torch

from app.search.core.triplet_moments import Normal
from training.config.schema import RelativeConfig
from training.models.discriminator import PatchLogits
from training.tasks.editor_losses import compute_adversarial_loss, compute_rating_loss
from training.tasks.rating_losses import (
    compute_consistency_loss,
    compute_rank_loss,
    compute_uncertainty_loss,
    simulate_comparisons,
)
from training.tasks.vae_losses import compute_leakage_loss, compute_triplet_loss


def test_labels_within_the_margin_tie():
    first, second, scores = simulate_comparisons(torch.tensor([30.0, 31.0, 50.0, 10.0]), 2)
    assert first.tolist() == [0, 0, 0, 1, 1, 2]
    assert second.tolist() == [1, 2, 3, 2, 3, 3]
    assert scores.tolist() == [0.5, 0, 1, 0, 1, 1]


@pytest.mark.parametrize("kind", ["monte_carlo", "upper_bound"])
def test_rank_loss_without_noise_is_logistic(kind):
    loss = compute_rank_loss(torch.tensor([2.0]), torch.zeros(1), torch.ones(1), kind)
    assert loss.item() == pytest.approx(math.log1p(math.exp(-2)), abs=1e-5)


def test_only_monte_carlo_loss_falls_with_sigma_on_misranked_pairs():
    def compute_loss(sigma, kind):
        torch.manual_seed(0)
        ones = torch.ones(500)
        return compute_rank_loss(-4 * ones, sigma * ones, ones, kind)

    assert compute_loss(3, "monte_carlo") < compute_loss(0.1, "monte_carlo")
    assert compute_loss(3, "upper_bound") > compute_loss(0.1, "upper_bound")


@pytest.mark.parametrize("scale", [1, 9])
def test_consistency_loss_is_invariant_to_the_rating_scale(scale):
    ratings = torch.linspace(-3, 3, 40)
    labels = torch.linspace(0, 78, 40)
    copy_ratings = ratings[:10] + 6 / 39  # the next rating, whose label is higher by 2
    loss = compute_consistency_loss(scale * ratings, scale * copy_ratings, labels)
    assert loss == pytest.approx(2 / labels.std().item(), rel=0.01)


def test_uncertainty_loss_is_minimal_where_variance_grows_by_the_squared_error():
    clean_sigma = torch.tensor(3.0)
    error = torch.tensor(4.0)
    sigmas = torch.arange(1, 9, 0.5)
    losses = [compute_uncertainty_loss(error, sigma, 0 * error, clean_sigma) for sigma in sigmas]
    assert sigmas[torch.stack(losses).argmin()] == 5


@pytest.mark.parametrize(("is_real", "probability"), [(True, 0.2), (False, 0.4)])
def test_adversarial_loss_selects_the_class_and_ignores_masked_patches(is_real, probability):
    patches = torch.tensor([[0.1, 0.2, 0.3, 0.4], [0.97, 0.01, 0.01, 0.01]])
    outputs = [PatchLogits(patches.T.log()[None, :, None], torch.tensor([[[1.0, 0.0]]]))]
    loss = compute_adversarial_loss(outputs, torch.tensor([[0.0, 1.0]]), is_real=is_real)
    assert loss.item() == pytest.approx(-math.log(probability), abs=1e-4)


@pytest.mark.parametrize(("sigma", "expected_loss"), [(2.0, 2), (0.001, 8)])
def test_rating_loss_divides_by_sigma_only_if_there_is_one(sigma, expected_loss):
    loss = compute_rating_loss(torch.tensor([5.0]), torch.ones(1), torch.tensor([sigma]))
    assert loss.item() == expected_loss


@pytest.mark.parametrize("kind", ["bayesian", "traditional"])
def test_triplet_loss_is_low_only_for_the_correct_order(kind):
    torch.manual_seed(0)
    r = Normal(torch.tensor([[0.0], [1.0], [3.0]]), torch.full((3, 1), 0.05))
    config = RelativeConfig(dimension_count=1, loss=kind)
    assert compute_triplet_loss(r, torch.tensor([[0, 1, 2]]), config) < 0.01
    assert 5 < compute_triplet_loss(r, torch.tensor([[0, 2, 1]]), config) < torch.inf


def test_leakage_loss_removes_only_r_from_z():
    torch.manual_seed(0)
    mixing = torch.ones(2, 1, requires_grad=True)
    for _ in range(600):
        factors = torch.randn(16, 2)
        loss = compute_leakage_loss(factors[:, :1], factors @ mixing)
        mixing.data -= 0.02 * torch.autograd.grad(loss, mixing)[0]
    assert abs(mixing[0]) < 0.1
    assert mixing[1] > 0.7
