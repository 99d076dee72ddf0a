"""Collects each step's metrics on the device, and reports them once per logging interval."""

import logging
import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import save_image
from tqdm import tqdm

from training.engine.distributed import get_rank
from training.engine.errors import DivergenceError
from training.engine.stage import StageSpec

MAX_METRIC_MAGNITUDE = 1e6
PROGRESS_BAR_METRIC_COUNT = 3

logger = logging.getLogger(__name__)


class MetricsBuffer:
    """The metrics of the steps since the last read, held on the device."""

    def __init__(self, stage_name: str) -> None:
        self._stage_name = stage_name
        self._keys: list[tuple[int, str]] = []
        self._values: list[Tensor] = []

    def add_metrics(self, step_index: int, metrics: Mapping[str, Tensor]) -> None:
        """Copy one step's scalar tensors, without waiting for the device."""
        self._keys += [(step_index, name) for name in metrics]
        self._values.append(torch.stack([value.detach().float() for value in metrics.values()]))

    def read_means(self) -> dict[str, float]:
        """Wait for the device, empty the buffer, and return each metric's mean.

        Raises:
            DivergenceError: If a value is not a number, or exceeds `MAX_METRIC_MAGNITUDE`.
        """
        series = defaultdict(list)
        values = torch.cat(self._values).tolist()
        for (step_index, name), value in zip(self._keys, values, strict=True):
            if not abs(value) < MAX_METRIC_MAGNITUDE:
                raise DivergenceError(
                    f"Training diverged: in {self._stage_name}, {name} is {value:.3g} at step "
                    f"{step_index + 1}. No pack was replaced. Try a lower learning_rate."
                )
            series[name].append(value)
        self._keys.clear()
        self._values.clear()
        return {name: statistics.fmean(values) for name, values in series.items()}


class MetricsLogger:
    """Writes a stage's progress bar, TensorBoard curves and sample images, on rank 0 only."""

    def __init__(self, spec: StageSpec, completed_steps: int) -> None:
        self._name = spec.name
        self._run_directory = spec.checkpoint_path.parent
        is_primary = get_rank() == 0
        self._progress_bar = tqdm(
            desc=spec.title, total=spec.step_count, initial=completed_steps, disable=not is_primary
        )
        self._summary_writer = None
        if is_primary:
            self._summary_writer = SummaryWriter(self._run_directory / "curves" / spec.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._progress_bar.close()
        if self._summary_writer:
            self._summary_writer.close()

    def log_training(
        self,
        means: Mapping[str, float],
        *,
        completed_steps: int,
        step_count: int,
        images_per_second: float,
    ) -> None:
        """Report one logging interval. `step_count` is the current length of the schedule."""
        self._write_scalars({**means, "images_per_second": images_per_second}, completed_steps)
        first_means = [*means.items()][:PROGRESS_BAR_METRIC_COUNT]
        summary = ", ".join(f"{name} {mean:.3f}" for name, mean in first_means)
        self._progress_bar.total = step_count
        self._progress_bar.set_postfix_str(
            f"{images_per_second:.0f} images/s, {summary}", refresh=False
        )
        self._progress_bar.update(completed_steps - self._progress_bar.n)

    def log_validation(self, metrics: Mapping[str, Tensor], completed_steps: int) -> None:
        """Report metrics of held-out data, with the prefix "validation_"."""
        values = {f"validation_{name}": float(value) for name, value in metrics.items()}
        self._write_scalars(values, completed_steps)

    def save_samples(self, grid: Tensor, completed_steps: int) -> None:
        """Write images of shape (rows, columns, c, h, w) as one JPEG file in `samples/`."""
        directory = self._run_directory / "samples"
        directory.mkdir(exist_ok=True)
        path = directory / f"{self._name}-{completed_steps:06}.jpg"
        save_image(grid.flatten(0, 1), path, nrow=grid.shape[1])

    def _write_scalars(self, values: Mapping[str, float], completed_steps: int) -> None:
        if self._summary_writer and values:
            logger.debug("%s, step %d: %s", self._name, completed_steps, values)
            for name, value in values.items():
                self._summary_writer.add_scalar(f"{self._name}/{name}", value, completed_steps)
