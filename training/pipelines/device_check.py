"""Checks a machine: a few steps of each kind of training, the export, and CUDA against the CPU."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor, nn

from app.common.csv_table import write_csv_table
from app.common.paths import SAMPLE_PHOTO_PATH
from app.models.providers import diagnose_gpu, get_provider_name
from training.config.loader import get_template_path, load_recipe
from training.config.schema import SearchRecipe, SliderRecipe
from training.data.dataset_readers import LABELS_FILE
from training.data.synthetic import write_fruit_dataset
from training.engine.device import select_device
from training.engine.errors import TrainingError
from training.engine.image_ops import convert_to_network_input, resize_planes
from training.export.onnx_export import PARITY_TOLERANCE
from training.pipelines.base import train_stages
from training.pipelines.search import SearchPipeline
from training.pipelines.slider import SliderPipeline

FRUIT_IMAGE_COUNT = 32
FACE_IMAGE_COUNT = 16
SHORT_RUN_OVERRIDES = {
    "check-faces": [],
    "demo-slider": [
        "rating.steps = 4",
        "head.steps = 4",
        "judge = {steps = 4, calibration_steps = 4, pictures = 2}",
    ],
    "demo-search": ["vae.steps = 4"],
}


def check_libraries(*, allow_cpu: bool) -> str:
    """Verify that PyTorch and ONNX Runtime both use the GPU, and return a line that names it.

    Args:
        allow_cpu: Whether a machine on which PyTorch finds no GPU passes.

    Raises:
        TrainingError: If either library cannot use the GPU. Without ONNX Runtime, face detection
            and scoring would silently run on the CPU.
    """
    device = select_device()
    if device.type != "cuda":
        if allow_cpu:
            return f"Checking the CPU alone, with PyTorch {torch.__version__}"
        build = "without CUDA"
        if torch.version.cuda:
            build = f"for CUDA {torch.version.cuda}, but finds no GPU"
        raise TrainingError(
            f"PyTorch {torch.__version__} was built {build}. --cpu checks the rest."
        )
    gpu_name = torch.cuda.get_device_name(device)
    if diagnostic := diagnose_gpu():
        raise TrainingError(
            f"PyTorch uses {gpu_name}, but ONNX Runtime stays on the CPU: {diagnostic.cause}. "
            f"{diagnostic.remedy}"
        )
    return f"Checking {gpu_name}, with PyTorch {torch.__version__}"


def check_pipelines() -> list[str]:
    """Train and export each template briefly in a temporary directory, and return the results.

    Raises:
        TrainingError: If a network's output on the device differs from its output on the CPU.
    """
    results = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_fruit_dataset(directory / "fruit", FRUIT_IMAGE_COUNT)
        _write_brightness_dataset(directory / "faces")
        for template_name, overrides in SHORT_RUN_OVERRIDES.items():
            match load_recipe(get_template_path(template_name), overrides):
                case SliderRecipe() as recipe:
                    results += _check_slider(SliderPipeline(recipe, directory, directory / "runs"))
                case SearchRecipe() as recipe:
                    results += _check_search(SearchPipeline(recipe, directory, directory / "runs"))
    return results


def _check_slider(pipeline: SliderPipeline) -> list[str]:
    train_stages(pipeline)
    subject = pipeline.recipe.attribute.subject
    results = []
    for name, generator in pipeline.generators.items():
        sampler = pipeline.create_batch_sampler(name)
        batch = sampler.sample_batch(np.random.default_rng(0), select_device())
        inputs = [batch.images[:1], batch.guides[:1], batch.tones[:1]]
        results.append(_compare_with_cpu(f"{subject}, {name}", generator, inputs))
    images = resize_planes(batch.images[:1], pipeline.recipe.rating.image_size)
    results.append(_compare_with_cpu(f"{subject}, rating", pipeline.rating_network, [images]))
    pipeline.export_pack(pipeline.run_directory / "pack", "")
    return [*results, f"{subject}: exported, and run by ONNX Runtime on {get_provider_name()}"]


def _check_search(pipeline: SearchPipeline) -> list[str]:
    train_stages(pipeline)
    pixels = pipeline.datasets[0].images.gather_rows(np.arange(2), select_device())
    images = convert_to_network_input(pixels)
    result = _compare_with_cpu("search, encoder", pipeline.encoder, [images])
    pipeline.export_pack(pipeline.run_directory / "pack", "")
    return [result, "search: exported"]


@torch.no_grad()
def _compare_with_cpu(name: str, network: nn.Module, inputs: Sequence[Tensor]) -> str:
    """Return a line with the largest difference, relative to the largest output on the CPU."""
    cpu_outputs = copy.deepcopy(network).cpu()(*(tensor.cpu() for tensor in inputs))
    differences = [
        (output.cpu() - cpu_output).abs().max() / (cpu_output.abs().max() + 1e-6)
        for output, cpu_output in zip(network(*inputs), cpu_outputs, strict=True)
    ]
    difference = torch.stack(differences).max().item()
    result = f"{name}: {inputs[0].device.type} differs from the CPU by {difference:.2%}"
    if not difference <= PARITY_TOLERANCE:
        raise TrainingError(f"{result}, and the limit is {PARITY_TOLERANCE:.0%}")
    return result


def _write_brightness_dataset(directory: Path) -> None:
    """Write copies of the sample photo from dim to bright, labeled with a "glow" from 0 to 10."""
    directory.mkdir()
    portrait = Image.open(SAMPLE_PHOTO_PATH).convert("RGB").resize((400, 400))
    rows = []
    for index, glow in enumerate(np.linspace(0, 10, FACE_IMAGE_COUNT).tolist()):
        name = f"{index}.jpg"
        ImageEnhance.Brightness(portrait).enhance(0.5 + glow / 15).save(directory / name)
        rows.append({"image": name, "glow": glow, "split": "train" if index % 4 else "val"})
    write_csv_table(directory / LABELS_FILE, rows)
