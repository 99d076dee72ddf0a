"""Replays a training step as a CUDA graph, which removes the cost of launching its kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

from training.engine.task import Step

WARMUP_STEP_COUNT = 5

type StepFunction = Callable[[Step], dict[str, Tensor]]


class GraphedStep:
    """A step function that is captured after a few eager calls, and replayed from then on.

    The eager calls create the optimizers' state and let cuDNN choose its algorithms. They run on
    the capture stream, because autograd ties each parameter's gradient node to a stream. A replay
    reads the CUDA generator's current seed, so seeding each step still works.
    """

    def __init__(self, run_step: StepFunction, device: torch.device) -> None:
        self._run_step = run_step
        self._stream = torch.cuda.Stream(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._metrics: dict[str, Tensor] = {}
        self._eager_step_count = 0

    def __call__(self, step: Step) -> dict[str, Tensor]:
        """Run one step, and return its metrics, which the next call overwrites."""
        if self._eager_step_count < WARMUP_STEP_COUNT:
            self._eager_step_count += 1
            return self._run_eagerly(step)
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._metrics = self._run_step(step)
        self._graph.replay()
        return self._metrics

    def _run_eagerly(self, step: Step) -> dict[str, Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            metrics = {name: value.detach() for name, value in self._run_step(step).items()}
        torch.cuda.current_stream().wait_stream(self._stream)
        return metrics
