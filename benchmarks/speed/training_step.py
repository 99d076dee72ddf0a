"""Times a training step against one with PC-GAN's ResNet-9, or measures training's peak memory."""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from app.common.csv_table import read_csv_table, write_csv_table
from training.config.loader import get_template_path, load_recipe
from training.config.schema import SliderRecipe
from training.data.array_cache import ConcatImageDataset
from training.data.dataset_readers import LABELS_FILE
from training.data.edit_batches import EditBatchSampler
from training.data.synthetic import write_fruit_dataset
from training.engine.metrics_logger import MetricsBuffer
from training.evaluation.tables import format_table
from training.pipelines.base import get_checkpoint_path, train_stages
from training.pipelines.slider import SliderPipeline

UNIQUE_IMAGE_COUNT = 200
TIMED_ROW_COUNT = 1500  # With this many rows, the crops are read from the disk.
KIB_PER_GIB = 2**20
FULL_SIZE_OVERRIDES = (
    "rating.trunk=mobilenet",
    "rating.pretrained=false",
    "rating.size=128",
    "rating.steps=21",
    "head.size=128",
    "head.widths=[24, 48, 64, 96]",
    "head.steps=21",
)
RESNET_OVERRIDES = ("head.steps=5", "head.widths=[64, 64]")


class StepTiming(NamedTuple):
    """The mean time of a training step, and of the data loading within it."""

    step_seconds: float
    loading_seconds: float


@contextmanager
def record_calls(owner: type, method_name: str) -> Iterator[list[tuple[float, float]]]:
    """Yield a list that receives the start time and end time of each call of the method."""
    method = getattr(owner, method_name)
    intervals = []

    def call_method(*arguments: Any, **keywords: Any) -> Any:
        start_time = time.perf_counter()
        result = method(*arguments, **keywords)
        intervals.append((start_time, time.perf_counter()))
        return result

    with mock.patch.object(owner, method_name, call_method):
        yield intervals


def measure_stage(
    pipeline: SliderPipeline, stage_name: str, loader_type: type, loader_method_name: str
) -> StepTiming:
    """Train a stage, and time its steps after the first.

    It uses the mean rather than the median, so that passes that only some steps make are counted.
    """
    with (
        record_calls(MetricsBuffer, "add_metrics") as step_intervals,
        record_calls(loader_type, loader_method_name) as loading_intervals,
    ):
        train_stages(pipeline, names=[stage_name])
    step_end_times = [end_time for _, end_time in step_intervals]
    loading_seconds = sum(
        end_time - start_time
        for start_time, end_time in loading_intervals
        if step_end_times[0] < start_time < step_end_times[-1]
    )
    return StepTiming(np.diff(step_end_times).mean(), loading_seconds / (len(step_end_times) - 1))


def write_repeated_dataset(directory: Path, row_count: int) -> None:
    """Write `row_count` rows. They repeat a few image files, but each has its own cache entry."""
    write_fruit_dataset(directory, UNIQUE_IMAGE_COUNT)
    rows = list(read_csv_table(directory / LABELS_FILE).rows.values())
    write_csv_table(
        directory / LABELS_FILE, (rows[index % len(rows)] for index in range(row_count))
    )


def create_pipeline(
    directory: Path, overrides: Sequence[str] = (), variants: Sequence[str] = ()
) -> SliderPipeline:
    """Return the demo slider's pipeline with full-size networks, for the data in `directory`."""
    template_path = get_template_path("demo-slider")
    recipe = load_recipe(template_path, [*FULL_SIZE_OVERRIDES, *overrides], variants)
    if not isinstance(recipe, SliderRecipe):
        raise TypeError(f"{template_path} is a {type(recipe).__name__}, not a SliderRecipe")
    return SliderPipeline(recipe, directory, directory / "runs")


def print_step_times(directory: Path) -> None:
    """Print the step times of the rating network, the generator and the ResNet-9 generator."""
    write_repeated_dataset(directory / "fruit", TIMED_ROW_COUNT)
    pipeline = create_pipeline(directory)
    rating_timing = measure_stage(pipeline, "rating", ConcatImageDataset, "load_images")
    generator_timing = measure_stage(pipeline, "head", EditBatchSampler, "sample_batch")
    get_checkpoint_path(pipeline, "head").unlink()
    resnet_pipeline = create_pipeline(directory, RESNET_OVERRIDES, ["pixels"])
    resnet_timing = measure_stage(resnet_pipeline, "head", EditBatchSampler, "sample_batch")
    timings = {
        "The rating network, 48 images": rating_timing,
        "The generator, 8 images": generator_timing,
        "The same with a ResNet-9": resnet_timing,
    }
    rows = [
        [title, f"{1000 * step_seconds:,.0f}", f"{loading_seconds / step_seconds:.1%}"]
        for title, (step_seconds, loading_seconds) in timings.items()
    ]
    print(format_table(["Step, at 128 pixels", "Milliseconds", "Loading data"], rows))
    print(f"\n{resnet_timing.step_seconds / generator_timing.step_seconds:.1f} times as fast")


def print_peak_memory(directory: Path, image_count: int) -> None:
    """Print the peak memory. The rating network is the small one, since it rates every image."""
    write_repeated_dataset(directory / "fruit", image_count)
    train_stages(create_pipeline(directory, ["rating.trunk=small"]), names=["head"])
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / KIB_PER_GIB
    print(f"Peak with {image_count:,} images: {peak_gib:.2f} GiB")


def main() -> None:
    """Run the measurement that the command line selects, in a temporary directory."""
    parser = argparse.ArgumentParser("python -m benchmarks.training_speed", description=__doc__)
    parser.add_argument(
        "--memory", type=int, metavar="IMAGES", help="measure peak memory with this many images"
    )
    image_count = parser.parse_args().memory
    with tempfile.TemporaryDirectory() as directory:
        if image_count:
            print_peak_memory(Path(directory), image_count)
        else:
            print_step_times(Path(directory))
