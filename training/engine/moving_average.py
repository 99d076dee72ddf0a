"""An exponential moving average (EMA) of a model's weights."""

import copy

from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

WARMUP_STEPS_PER_HORIZON_STEP = 10


class ExponentialMovingAverage[Model: nn.Module]:
    """A frozen copy of a model that follows its weights.

    The horizon starts at one step and grows to `horizon_steps`, so the random initial weights are
    soon forgotten. `AveragedModel` is not used, because its update reads a counter from the device.

    Attributes:
        model: The averaged copy, in evaluation mode.
    """

    def __init__(self, model: Model, horizon_steps: float) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self._source_model = model
        self._horizon_steps = horizon_steps

    def update_weights(self, step_index: int) -> None:
        """Move the parameters towards the source model's, and copy its buffers."""
        horizon = min(1 + step_index / WARMUP_STEPS_PER_HORIZON_STEP, self._horizon_steps)
        update_averages = get_ema_multi_avg_fn(1 - 1 / horizon)
        update_averages([*self.model.parameters()], [*self._source_model.parameters()], step_index)
        for buffer, source in zip(self.model.buffers(), self._source_model.buffers(), strict=True):
            buffer.copy_(source.detach())
