"""Labels the pixels of heads with a teacher model, for the segmenter to learn from.

`probe.npy` is a logistic regression on DINOv2's patch features. It was fitted to 1,570
model-labelled patches: members of 160 clusters, the nearest neighbors of patches of beards and
hands, and shoulders. No person labelled any.
"""

import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.common.arrays import Array, IndexArray
from app.faces.conditioning import CONDITIONING_SIZE
from app.faces.face import HEAD_WINDOW
from training.data.array_cache import CachedArray
from training.data.datasets import FaceDataset
from training.engine.device import create_autocast, select_device
from training.engine.image_ops import convert_to_network_input, resize_planes
from training.models.backbones import create_timm_model

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
SIZE, PATCHES = 280, 20
OTHER, SKIN, HAIR, BEARD, HAND = range(5)
DISTANCES, ROUNDS = (1, 2, 4, 7), 8  # of the propagation between similar colors


@functools.cache
def _load_teacher() -> Any:
    network = create_timm_model(BACKBONE, pretrained=True, img_size=SIZE)
    return network.eval().requires_grad_(False).to(select_device())


def compute_pseudo_labels(dataset: FaceDataset, rows: IndexArray) -> CachedArray:
    """Return each head's RGB and five class probabilities, as uint8 of shape (n, h, w, 8)."""

    def load_crops(batch_rows: IndexArray, size: int) -> Tensor:
        outputs = [
            dataset.get_region(row).crop_image(dataset.read_image(row), HEAD_WINDOW, size)
            for row in batch_rows
        ]
        return convert_to_network_input(torch.from_numpy(np.stack(outputs)).to(select_device()))

    def compute_features(batch_rows: IndexArray) -> Array:
        with create_autocast(select_device()):
            outputs = _load_teacher().forward_features(
                (load_crops(batch_rows, SIZE) - 0.45) / 0.225
            )
        return outputs[:, 1:].half().cpu().numpy()

    features = dataset.compute_cached_batches(f"dino-{len(rows)}", compute_features, rows)
    probe = torch.from_numpy(np.load(Path(__file__).with_name("probe.npy"))).to(select_device())

    def compute_labels(batch_rows: IndexArray) -> Array:
        images = load_crops(batch_rows, CONDITIONING_SIZE)
        unit = functional.normalize(features.gather_rows(batch_rows, images.device).float(), dim=2)
        logits = functional.linear(unit, probe[:, :-1], probe[:, -1]).mT.unflatten(2, (PATCHES, -1))
        probabilities = resize_planes(logits, CONDITIONING_SIZE).softmax(1)
        sharp = torch.cat(
            [*map(_refine_along_edges, probabilities.split(1), images.split(1), strict=True)]
        )
        return (
            (255 * torch.cat([images, sharp], 1)).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        )

    return dataset.compute_cached_batches(f"heads-{len(rows)}", compute_labels, rows)


def _refine_along_edges(probabilities: Tensor, image: Tensor) -> Tensor:
    """Propagate probabilities between neighbors of similar color (Araslanov and Roth 2020)."""
    colors = (image + 0.08).log().contiguous()
    distances = torch.cat(
        [(neighbor - colors).abs().mean(1, keepdim=True) for neighbor in _get_neighbors(colors)], 1
    )
    weights = (-distances / (0.25 * distances.mean(1, keepdim=True) + 0.01)).softmax(1)
    probabilities = probabilities.contiguous()
    for _ in range(ROUNDS):
        propagated = torch.zeros_like(probabilities)
        for neighbor, weight in zip(
            _get_neighbors(probabilities), weights.split(1, 1), strict=True
        ):
            propagated.addcmul_(neighbor, weight)
        probabilities = propagated
    return functional.normalize(probabilities**3, 1, dim=1)


def _get_neighbors(planes: Tensor) -> list[Tensor]:
    padding, side = max(DISTANCES), planes.shape[-1]
    padded = functional.pad(planes, [padding] * 4, "replicate")
    return [
        padded[..., padding + y * distance :, padding + x * distance :][..., :side, :side]
        for distance in DISTANCES
        for y, x in itertools.product((-1, 0, 1), repeat=2)
        if x or y
    ]
