"""The interface between the trainer and whatever it trains."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, override

import numpy as np
import torch
from torch import Tensor, nn

from training.engine.checkpoint import Stateful
from training.engine.moving_average import ExponentialMovingAverage
from training.engine.optimization import OptimizerWrapper, compute_warmup_cosine_factor


@dataclass(frozen=True)
class Step:
    """The position of one training step.

    Attributes:
        index: The number of steps before this one.
        progress: The elapsed fraction of the schedule, from 0 to 1. A time budget shortens the
            schedule, so use this and not `index` to schedule anything.
        rng: A generator seeded by the stage's seed, `index` and the rank, as PyTorch's is.
    """

    index: int
    progress: float
    rng: np.random.Generator


class Task[Batch](ABC):
    """Models, optimizers and the step that updates them.

    Subclass `LossTask` if one optimizer minimizes a weighted sum of losses. Subclass this class to
    own the whole update, as a GAN does. A step must not read a tensor's value on the host.

    Args:
        batch_size: The images per step and rank, for the throughput metric.
        models: The modules that are trained.
        optimizers: The trainer sets their learning rates before each step.
        moving_averages: The trainer updates them after each step.
        extra_state: Any other objects that a resumed run needs. All four mappings are saved in
            the checkpoint under their keys.

    Attributes:
        use_cuda_graph: If true, `sample_batch` and `update_models` are captured once on a GPU and
            then replayed. They must then keep shapes and control flow fixed, draw random numbers
            on the device, update state in place, and ignore their `step` argument.
    """

    use_cuda_graph = False

    def __init__(
        self,
        *,
        batch_size: int,
        models: Mapping[str, nn.Module],
        optimizers: Mapping[str, OptimizerWrapper],
        moving_averages: Mapping[str, ExponentialMovingAverage[Any]] | None = None,
        extra_state: Mapping[str, Stateful] | None = None,
    ) -> None:
        self.batch_size = batch_size
        self.models = models
        self.optimizers = optimizers
        self.moving_averages = moving_averages or {}
        self.extra_state = extra_state or {}

    @abstractmethod
    def sample_batch(self, step: Step) -> Batch:
        """Return a random training batch on the models' device."""

    @abstractmethod
    def update_models(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Take one step of every optimizer, and return the scalar tensors to log by name."""

    def prepare_step(self, step: Step) -> None:  # noqa: B027 (an optional hook)
        """Do any work on the host before a step. This is never part of a CUDA graph."""

    def compute_learning_rate_factor(self, step: Step) -> float:
        """Return the fraction of each optimizer's peak learning rate to use in `step`."""
        return compute_warmup_cosine_factor(step.progress)

    def compute_validation_metrics(self) -> dict[str, Tensor]:
        """Return scalar metrics of held-out data by name.

        Rank 0 calls it at each checkpoint, without gradients and in evaluation mode.
        """
        return {}

    def render_samples(self) -> Tensor | None:
        """Return a grid of images from 0 to 1, of shape (rows, columns, c, h, w), or None.

        It is called under the same conditions as `compute_validation_metrics`.
        """
        return None

    def get_stateful_objects(self) -> dict[str, Stateful]:
        """Return everything that a checkpoint holds, by a key such as "models.generator"."""
        groups: dict[str, Mapping[str, Stateful]] = {
            "models": self.models,
            "optimizers": self.optimizers,
            "moving_averages": {name: ema.model for name, ema in self.moving_averages.items()},
            "extra_state": self.extra_state,
        }
        return {
            f"{prefix}.{name}": stateful
            for prefix, group in groups.items()
            for name, stateful in group.items()
        }


class LossTask[Batch](Task[Batch]):
    """A task in which one optimizer minimizes a weighted sum of losses.

    Args:
        loss_weights: The weight of each loss by name. The default is 1, and a value with weight 0
            is only logged. The other arguments are those of `Task`.
    """

    def __init__(
        self,
        *,
        batch_size: int,
        models: Mapping[str, nn.Module],
        optimizer: OptimizerWrapper,
        loss_weights: Mapping[str, float] | None = None,
        moving_averages: Mapping[str, ExponentialMovingAverage[Any]] | None = None,
        extra_state: Mapping[str, Stateful] | None = None,
    ) -> None:
        super().__init__(
            batch_size=batch_size,
            models=models,
            optimizers={"optimizer": optimizer},
            moving_averages=moving_averages,
            extra_state=extra_state,
        )
        self.optimizer = optimizer
        self.loss_weights = loss_weights or {}

    @abstractmethod
    def compute_losses(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Return the unweighted scalar losses by name. The names may vary between steps."""

    @override
    def update_models(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        losses = self.compute_losses(batch, step)
        weights = {name: self.loss_weights.get(name, 1) for name in losses}
        terms = [weight * losses[name] for name, weight in weights.items() if weight]
        gradient_norm = self.optimizer.minimize_loss(torch.stack(terms).sum())
        return losses | {"gradient_norm": gradient_norm}
