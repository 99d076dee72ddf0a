"""Fits a face slider's scale to the ratings that its exported networks will give."""

import numpy as np
import torch

from app.common.arrays import IndexArray
from app.inference.rating import compute_predictive_moments
from app.models.manifest import Attribute, Scale
from training.data.array_cache import split_into_chunks
from training.data.datasets import CACHE_BATCH_SIZE
from training.data.portrait_dataset import LABEL_NAMES, PortraitDataset
from training.engine.image_ops import convert_to_network_input
from training.export.face_graphs import RatingGraph
from training.models.face_rater import CROP_SIZE, FaceRater
from training.tasks.rating_inference import RatedRows
from training.tasks.rating_losses import ELO_NOISE_STD
from training.tasks.scale_calibration import fit_labeled_scale


@torch.no_grad()
def fit_face_scale(
    rater: FaceRater, dataset: PortraitDataset, rows: IndexArray, attribute: Attribute
) -> Scale:
    """Return the scale of `attribute`, with a conformal interval from held-out labeled `rows`."""
    device = rater.covariate_head.weight.device
    rating_graph = RatingGraph(rater.get_head(attribute.name)).to(device)
    crops = dataset.load_rating_crops(CROP_SIZE)
    moments = []
    for chunk in split_into_chunks(rows, CACHE_BATCH_SIZE):
        images = convert_to_network_input(crops.gather_rows(chunk, device))
        tokens = torch.stack([rater.extract_tokens(x) for x in (images, images.flip(3))], 1)
        for face_tokens in tokens.mean(2):  # the head pools the patches, so one mean patch will do
            means, sigmas, _ = rating_graph(face_tokens[None, :, :, None, None])
            moments.append(
                compute_predictive_moments(means[0].cpu().numpy(), sigmas[0].cpu().numpy())
            )
    mean, aleatoric_variance, epistemic_variance = np.array(moments).T
    # The graph's σ includes the Elo noise, and that of `RatedRows` does not.
    variance = (aleatoric_variance + epistemic_variance - ELO_NOISE_STD**2).clip(min=0)
    rated = RatedRows(dataset=dataset, rows=rows, means=mean, sigmas=np.sqrt(variance))
    return fit_labeled_scale(
        rated, dataset.labels[rows, LABEL_NAMES.index(attribute.name)], attribute
    )
