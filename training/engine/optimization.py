"""Optimizers with scheduled learning rates, gradient averaging and gradient clipping."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from training.engine.distributed import average_gradients

WARMUP_FRACTION = 0.04
ADAMW_MAX_GRAD_NORM = 2.0


class OptimizerWrapper:
    """An optimizer whose step needs no device synchronization, so that it can be captured.

    Each parameter group's learning rate is a tensor on the parameters' device, which a replayed
    CUDA graph reads. A group's optional `lr_multiplier` scales its learning rate.

    Args:
        optimizer: A fused optimizer, such as `torch.optim.Adam(..., fused=True)`.
        learning_rate: The peak of the learning rate schedule.
        max_grad_norm: The gradient is scaled down to this L2 norm if it is longer.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        *,
        learning_rate: float,
        max_grad_norm: float = math.inf,
    ) -> None:
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.max_grad_norm = max_grad_norm
        self.parameters: list[nn.Parameter] = [
            parameter
            for group in optimizer.param_groups
            for parameter in group["params"]
            if parameter.requires_grad
        ]
        device = self.parameters[0].device
        for group in optimizer.param_groups:
            group["lr"] = torch.zeros((), device=device)
            group["capturable"] = device.type == "cuda"
        self.set_learning_rate_factor(1)

    def set_learning_rate_factor(self, factor: float) -> None:
        """Set every group's learning rate to `factor` times its peak, in place."""
        for group in self.optimizer.param_groups:
            group["lr"].fill_(factor * self.learning_rate * group.get("lr_multiplier", 1))

    def minimize_loss(self, loss: Tensor) -> Tensor:
        """Backpropagate `loss` to this optimizer's parameters only, and call `apply_gradients`."""
        self.optimizer.zero_grad()
        loss.backward(inputs=self.parameters)
        return self.apply_gradients()

    def apply_gradients(self) -> Tensor:
        """Average the gradients over all ranks, clip them, take a step, and clear them.

        Returns:
            The gradient's L2 norm before clipping, as a scalar tensor.
        """
        average_gradients(self.parameters)
        gradient_norm = nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return gradient_norm

    def state_dict(self) -> dict[str, Any]:
        """Return the optimizer's state."""
        return self.optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the moments, but keep the hyperparameters, which are specific to the device."""
        hyperparameters = [dict(group) for group in self.optimizer.param_groups]
        self.optimizer.load_state_dict(state)
        for group, values in zip(self.optimizer.param_groups, hyperparameters, strict=True):
            group.update(values)


def create_adamw_optimizer(
    model: nn.Module, *, learning_rate: float, weight_decay: float
) -> OptimizerWrapper:
    """Return AdamW for `model`, with no weight decay on biases and normalization parameters."""
    parameters = [*model.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1]},
        {
            "params": [parameter for parameter in parameters if parameter.ndim <= 1],
            "weight_decay": 0,
        },
    ]
    return OptimizerWrapper(
        torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True),
        learning_rate=learning_rate,
        max_grad_norm=ADAMW_MAX_GRAD_NORM,
    )


def create_parameter_groups(
    model: nn.Module, lr_multipliers: Mapping[str, float]
) -> list[dict[str, Any]]:
    """Group the parameters of `model` by their learning rate multiplier.

    Args:
        model: The module to optimize.
        lr_multipliers: Maps a suffix of parameter names to a multiplier. The default is 1.
    """
    groups: dict[float, list[nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        matches = (value for suffix, value in lr_multipliers.items() if name.endswith(suffix))
        groups.setdefault(next(matches, 1), []).append(parameter)
    return [{"params": group, "lr_multiplier": multiplier} for multiplier, group in groups.items()]


def compute_warmup_cosine_factor(progress: float) -> float:
    """Return the learning rate as a fraction of its peak, for `progress` from 0 to 1."""
    return min(progress / WARMUP_FRACTION, 1) * (1 + math.cos(math.pi * progress)) / 2
