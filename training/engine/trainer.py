"""The one training loop: seeding, scheduling, logging, validation, checkpoints and resuming."""

import contextlib
import functools
import math
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from training.engine import distributed
from training.engine.checkpoint import restore_checkpoint, save_checkpoint
from training.engine.cuda_graph import GraphedStep, StepFunction
from training.engine.metrics_logger import MetricsBuffer, MetricsLogger
from training.engine.stage import StageSpec
from training.engine.task import Step, Task
from training.engine.time_budget import count_steps_until

CHECKPOINT_SECONDS = 60.0
LOGGING_SECONDS = 2.0
MAX_LOGGING_STEPS = 50
WARMUP_STEP_COUNT = 2  # these include one-time costs, so the time budget ignores their duration


class Trainer:
    """Trains a task for one stage.

    Steps run in logging intervals of about `LOGGING_SECONDS`. Only between intervals does the
    trainer read metrics from the device, or exchange anything but gradients with other ranks.
    Each step is seeded from its index, so a resumed run continues as an uninterrupted one would.

    Args:
        spec: The stage's checkpoint, length, seed and deadline.
    """

    def __init__(self, spec: StageSpec) -> None:
        self.spec = spec
        self.completed_steps = 0
        self.step_count = spec.step_count  # a deadline can shorten the schedule

    def fit(self, task: Task[Any]) -> int:
        """Resume from the checkpoint if there is one, and run the remaining steps.

        Returns:
            The number of completed steps, including those of the checkpoint.

        Raises:
            CheckpointError: If the checkpoint does not match the stage or the task.
            DivergenceError: If a metric diverges. The last checkpoint is kept.
            KeyboardInterrupt: After SIGINT or SIGTERM, once a checkpoint has been saved.
        """
        if self.spec.is_resumed:
            self.completed_steps = restore_checkpoint(self.spec, task.get_stateful_objects())
        if self.completed_steps >= self.step_count:
            return self.completed_steps
        for model in task.models.values():
            distributed.broadcast_parameters(model)
        with (
            MetricsLogger(self.spec, self.completed_steps) as metrics_logger,
            _defer_interrupts() as interrupt_event,
        ):
            self._run_intervals(task, metrics_logger, interrupt_event)
        for model in [*task.models.values(), *(ema.model for ema in task.moving_averages.values())]:
            distributed.broadcast_buffers(model)
        return self.completed_steps

    def _run_intervals(
        self, task: Task[Any], metrics_logger: MetricsLogger, interrupt_event: threading.Event
    ) -> None:
        run_step: StepFunction = functools.partial(_sample_and_update, task)
        if task.use_cuda_graph and self.spec.device.type == "cuda":
            run_step = GraphedStep(run_step, self.spec.device)
        metrics_buffer = MetricsBuffer(self.spec.name)
        world_size = distributed.get_world_size()
        interval_length = WARMUP_STEP_COUNT
        warmup_end = None
        checkpoint_time = time.monotonic()
        while self.completed_steps < self.step_count:
            start_time = time.monotonic()
            first_step = self.completed_steps
            for _ in range(min(interval_length, self.step_count - first_step)):
                metrics = self._take_step(task, run_step)
                metrics_buffer.add_metrics(self.completed_steps, metrics)
                self.completed_steps += 1
                if world_size == 1 and interrupt_event.is_set():
                    break  # several ranks must stop together, at the end of the interval
            means = metrics_buffer.read_means()  # raises before a diverged state can be saved

            now = time.monotonic()
            seconds_per_step = max(now - start_time, 1e-6) / (self.completed_steps - first_step)
            if warmup_end is None:
                warmup_end = (now, self.completed_steps)
                interval_length = 1
            else:
                self._fit_schedule_to_deadline(*warmup_end)
                interval_length = _choose_interval_length(seconds_per_step)
            metrics_logger.log_training(
                means,
                completed_steps=self.completed_steps,
                step_count=self.step_count,
                images_per_second=world_size * task.batch_size / seconds_per_step,
            )

            is_interrupted = not distributed.all_reduce_min(int(not interrupt_event.is_set()))
            is_last = is_interrupted or self.completed_steps >= self.step_count
            is_due = now - checkpoint_time >= CHECKPOINT_SECONDS
            if distributed.get_rank() == 0 and (is_last or is_due):
                self._save_and_validate(task, metrics_logger)
                checkpoint_time = time.monotonic()
            if is_interrupted:
                raise KeyboardInterrupt

    def _take_step(self, task: Task[Any], run_step: StepFunction) -> dict[str, Tensor]:
        index = self.completed_steps
        rng = np.random.default_rng([self.spec.seed, index, distributed.get_rank()])
        torch.manual_seed(int(rng.integers(2**62)))
        step = Step(index=index, progress=(index + 0.5) / self.step_count, rng=rng)
        learning_rate_factor = task.compute_learning_rate_factor(step)
        for optimizer in task.optimizers.values():
            optimizer.set_learning_rate_factor(learning_rate_factor)
        task.prepare_step(step)
        metrics = run_step(step)
        for moving_average in task.moving_averages.values():
            moving_average.update_weights(index)
        return metrics

    def _fit_schedule_to_deadline(self, warmup_end_time: float, warmup_end_step: int) -> None:
        """Set `step_count` to what all ranks can reach at their mean speed since the warm-up."""
        if not math.isfinite(self.spec.deadline):
            return
        elapsed_seconds = max(time.monotonic() - warmup_end_time, 1e-6)
        remaining_steps = count_steps_until(
            self.spec.deadline,
            elapsed_seconds / (self.completed_steps - warmup_end_step),
            self.spec.step_count - self.completed_steps,
        )
        self.step_count = self.completed_steps + distributed.all_reduce_min(remaining_steps)

    def _save_and_validate(self, task: Task[Any], metrics_logger: MetricsLogger) -> None:
        save_checkpoint(self.spec, task.get_stateful_objects(), self.completed_steps)
        with (
            distributed.disable_collectives(),
            torch.no_grad(),
            use_evaluation_mode(task.models.values()),
        ):
            metrics_logger.log_validation(task.compute_validation_metrics(), self.completed_steps)
            if (samples := task.render_samples()) is not None:
                metrics_logger.save_samples(samples, self.completed_steps)


@contextlib.contextmanager
def use_evaluation_mode(models: Iterable[nn.Module]) -> Iterator[None]:
    """Put `models` in evaluation mode, then restore each submodule's own mode."""
    modes = {module: module.training for model in models for module in model.modules()}
    for module in modes:
        module.training = False
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _sample_and_update[Batch](task: Task[Batch], step: Step) -> dict[str, Tensor]:
    return task.update_models(task.sample_batch(step), step)


def _choose_interval_length(seconds_per_step: float) -> int:
    """Return the step count of the next logging interval, which is equal on all ranks."""
    length = max(1, min(int(LOGGING_SECONDS / seconds_per_step), MAX_LOGGING_STEPS))
    return distributed.all_reduce_min(length)


@contextlib.contextmanager
def _defer_interrupts() -> Iterator[threading.Event]:
    """Make SIGINT and SIGTERM set the yielded event, so that no step is left half done."""
    interrupt_event = threading.Event()
    previous_handlers = {
        number: signal.signal(number, lambda *_: interrupt_event.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield interrupt_event
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
