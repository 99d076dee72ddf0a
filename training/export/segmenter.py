"""Exports the network that segments skin and hair."""

from pathlib import Path

from app.common.arrays import convert_to_channels_first, convert_to_float
from app.common.filesystem import create_directory
from app.common.paths import SEGMENTATION_MODEL_PATH
from app.faces.conditioning import CONDITIONING_SIZE
from app.faces.face import HEAD_WINDOW
from training.data.datasets import FaceDataset
from training.export.onnx_export import export_network
from training.models.segmenter import Segmenter


def export_segmenter(segmenter: Segmenter, dataset: FaceDataset, directory: Path) -> None:
    """Write the ONNX file in `directory`. A training image of `dataset` checks its parity."""
    row = dataset.get_split_rows("train")[0]
    crop = dataset.get_region(row).crop_image(
        dataset.read_image(row), HEAD_WINDOW, CONDITIONING_SIZE
    )
    create_directory(directory)
    example = {"image": convert_to_channels_first(convert_to_float(crop))}
    export_network(segmenter, example, ["parts"], directory / SEGMENTATION_MODEL_PATH.name)
