"""Encodes the rows of a search dataset."""

import torch
from torch import Tensor

from app.common.arrays import IndexArray
from app.search.core.triplet_moments import Normal
from training.data.array_cache import split_into_chunks
from training.data.search_dataset import SearchDataset
from training.engine.image_ops import convert_to_network_input
from training.models.vae import RelativeEncoder

ENCODING_BATCH_SIZE = 64


def load_images(dataset: SearchDataset, rows: IndexArray, device: torch.device) -> Tensor:
    """Return the images of `rows` as contiguous floats from 0 to 1, of shape (n, c, h, w)."""
    return convert_to_network_input(dataset.images.gather_rows(rows, device)).contiguous()


@torch.no_grad()
def encode_rows(encoder: RelativeEncoder, dataset: SearchDataset, rows: IndexArray) -> Normal:
    """Return standard features of shape (all rows, dimensions), which are 0 outside `rows`."""
    log_scales = encoder.log_scales
    mean, sigma = log_scales.new_zeros(2, len(dataset.images), len(log_scales))
    for batch in split_into_chunks(rows, ENCODING_BATCH_SIZE):
        mean[batch], sigma[batch] = encoder(load_images(dataset, batch, log_scales.device))
    return Normal(mean, sigma)
