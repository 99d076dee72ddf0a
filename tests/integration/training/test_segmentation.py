"""The segmenter's pipeline, with a mock teacher and no pretrained weights."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from app.faces.conditioning import CONDITIONING_SIZE
from app.models.onnx_model import OnnxModel
from training.config.schema import SegmentationRecipe
from training.pipelines.base import train_stages
from training.pipelines.segmentation import SegmentationPipeline
from training.tasks import pseudo_labels

TEACHER_WIDTH = 384


@pytest.mark.slow
def test_segmenter_smoke_trains_and_exports_probabilities(tmp_path, collins_image, monkeypatch):
    def sample_features(images):
        return torch.randn(len(images), 1 + pseudo_labels.PATCHES**2, TEACHER_WIDTH)

    teacher = SimpleNamespace(forward_features=sample_features)
    monkeypatch.setattr(pseudo_labels, "_load_teacher", lambda: teacher)
    (tmp_path / "heads").mkdir()
    for index in range(3):
        collins_image.rotate(index).save(tmp_path / "heads" / f"{index}.jpg")
    recipe = SegmentationRecipe(
        image_counts={"heads": 2}, step_count=2, batch_size=2, pretrained=False
    )
    pipeline = SegmentationPipeline(recipe, tmp_path, tmp_path / "runs")
    train_stages(pipeline)
    pipeline.export_pack(tmp_path / "output", "")

    [path] = (tmp_path / "output").glob("*.onnx")
    image = np.full((3, CONDITIONING_SIZE, CONDITIONING_SIZE), 0.5, np.float32)
    [probabilities] = OnnxModel(path)(image=image)
    assert probabilities.shape == (2, CONDITIONING_SIZE, CONDITIONING_SIZE)
    assert probabilities.min() > 0
    assert probabilities.sum(axis=0).max() < 1
