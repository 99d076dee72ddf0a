"""A report's plots and contact sheets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from app.common.arrays import FloatArray, UInt8Image
from app.editing.heatmaps import HEATMAP_SIZE, colorize_heatmap, compute_grad_cam
from app.faces.face import HEAD_WINDOW
from app.geometry.transforms import get_scale
from app.models.manifest import Attribute
from training.engine.image_ops import apply_gaussian_blur, convert_to_network_input, resize_planes
from training.evaluation.editor_adapters import EditAdapter, OnnxEditAdapter
from training.evaluation.rating_evaluation import PackRatings
from training.models.layers import compute_gradient_penalty
from training.models.rating_network import RatingNetwork

TILE_SIZE_RANGE = (96, 640)  # pixels
INVERSION_STEP_COUNT = 60
INVERSION_SMOOTHNESS_WEIGHT = 100


def plot_ratings(
    path: Path, ratings: PackRatings, labels: FloatArray | None, attribute: Attribute
) -> None:
    """Draw PC-GAN's Figures 10 and 11. Without labels, σ is plotted against the rating."""
    x_values = ratings.values
    x_title = "Rating"
    panels = {
        "Aleatoric σ, Elo": ratings.aleatoric_sigmas,
        "Epistemic σ, Elo": ratings.epistemic_sigmas,
    }
    if labels is not None:
        x_values = labels
        x_title = "Label"
        panels = {"Rating": ratings.values, **panels}
    figure = Figure((3.6 * len(panels), 3.4), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.scatter(x_values, values, s=6, alpha=0.4, linewidths=0)
        axes.set_xlabel(f"{x_title}, {attribute.unit}", parse_math=False)
        axes.set_ylabel(title)
    figure.savefig(path, dpi=110)


def write_contact_sheet(path: Path, adapters: Sequence[EditAdapter], targets: FloatArray) -> None:
    """Write a row for each image: the original, then its edit to each of `targets`."""
    head_width = 2 * HEAD_WINDOW.half_width * get_scale(adapters[0].region.to_photo)
    tile_size = int(np.clip(head_width, *TILE_SIZE_RANGE))
    rows = []
    for adapter in adapters:
        images = [adapter.image, *adapter.render_targets(targets.tolist())]
        tiles = [
            _add_caption(adapter.region.crop_image(image, HEAD_WINDOW, tile_size), f"{value:.3g}")
            for image, value in zip(images, [adapter.start, *targets], strict=True)
        ]
        rows.append(np.hstack(tiles))
    Image.fromarray(np.vstack(rows)).save(path, quality=92)


def write_grad_cam_sheet(path: Path, adapters: Sequence[OnnxEditAdapter], name: str) -> None:
    """Draw PC-GAN's Figure 14a, for the attribute `name`."""
    tiles = []
    for adapter in adapters:
        tile = Image.fromarray(adapter.region.crop_image(adapter.image, HEAD_WINDOW, HEATMAP_SIZE))
        overlay = Image.fromarray(colorize_heatmap(compute_grad_cam(adapter.analyzer, name)))
        tile.paste(overlay, mask=overlay)
        tiles.append(_add_caption(np.asarray(tile), f"{adapter.start:.3g}"))
    Image.fromarray(np.hstack(tiles)).save(path, quality=92)


def write_inversion_sheet(
    path: Path, network: RatingNetwork, crops: UInt8Image, elo_range: tuple[float, float]
) -> None:
    """Draw Figure 14b: the mean of `crops`, optimized to be rated at each end of `elo_range`."""
    size = network.image_size
    images = convert_to_network_input(torch.from_numpy(crops).to(network.output.weight.device))
    average = resize_planes(images.mean(0, keepdim=True), size)
    change = torch.zeros_like(average.expand(2, -1, -1, -1), requires_grad=True)
    optimizer = torch.optim.Adam([change], 0.01)
    targets = average.new_tensor(elo_range)
    for _ in range(INVERSION_STEP_COUNT):
        # The blur and the random shift suppress noise to which only this network responds.
        inverted = (average + apply_gaussian_blur(change, size / 64)).clamp(0, 1)
        shifted = inverted.roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3))
        means, _ = network.predict_rating(network.backbone(shifted)[-1])
        error = (means - targets) / (targets[1] - targets[0])
        roughness = compute_gradient_penalty(inverted - average)
        optimizer.zero_grad()
        (error.square().mean() + INVERSION_SMOOTHNESS_WEIGHT * roughness).backward()
        optimizer.step()
    tiles = resize_planes(torch.cat([inverted[:1], average, inverted[1:]]).detach(), HEATMAP_SIZE)
    Image.fromarray(np.hstack([*(255 * tiles).byte().permute(0, 2, 3, 1).cpu().numpy()])).save(path)


def _add_caption(pixels: UInt8Image, text: str) -> UInt8Image:
    image = Image.fromarray(pixels)
    font_size = max(11, len(pixels) // 20)
    ImageDraw.Draw(image).text(
        (4, 2), text, "white", font_size=font_size, stroke_width=2, stroke_fill="black"
    )
    return np.asarray(image)
