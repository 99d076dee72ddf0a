"""Data parallelism over the processes that torchrun starts.

With a single process, every collective here returns at once. With several, every rank must call
the same collectives in the same order.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn

PROCESS_GROUP_TIMEOUT = timedelta(hours=6)  # the other ranks wait while rank 0 fills a cache

_collectives_enabled = ContextVar("collectives_enabled", default=True)


def get_world_size() -> int:
    """Return the number of ranks that take part in collectives: 1 if those are disabled."""
    if distributed.is_initialized() and _collectives_enabled.get():
        return distributed.get_world_size()
    return 1


def get_rank() -> int:
    """Return this process's index among all processes of the run."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_local_rank() -> int:
    """Return this process's index on its machine, which is also the index of its GPU."""
    return int(os.environ.get("LOCAL_RANK", "0"))


@contextlib.contextmanager
def init_process_group() -> Iterator[None]:
    """Select this rank's GPU, and join torchrun's process group for the duration of the block."""
    if torch.cuda.is_available():
        torch.cuda.set_device(get_local_rank())
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=PROCESS_GROUP_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def disable_collectives() -> Iterator[None]:
    """Make this process act as the only one, for work that the other ranks do not share."""
    with _collectives_enabled.set(False):
        yield


@contextlib.contextmanager
def run_on_rank_zero_first() -> Iterator[None]:
    """Run the block on rank 0 before the other ranks, which then find the files that it wrote."""
    if get_rank() != 0:
        all_reduce_min(0)
    with disable_collectives():
        yield
    if get_rank() == 0:
        all_reduce_min(0)


def all_reduce_min(value: int) -> int:
    """Return the minimum of `value` over all ranks. It blocks until every rank has called it."""
    if get_world_size() == 1:
        return value
    shared_value = torch.tensor(value)
    distributed.all_reduce(shared_value, distributed.ReduceOp.MIN)
    return int(shared_value)


def average_gradients(parameters: Sequence[nn.Parameter]) -> None:
    """Replace each gradient by its mean over all ranks, in one all-reduce.

    `DistributedDataParallel` expects one forward pass for each backward pass, and a GAN's step
    runs its networks several times. A parameter without a gradient contributes zeros.
    """
    world_size = get_world_size()
    if world_size == 1:
        return
    gradients = []
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
        gradients.append(parameter.grad)
    flat_gradients = torch.cat([gradient.flatten() for gradient in gradients]).div_(world_size)
    distributed.all_reduce(flat_gradients)
    means = flat_gradients.split([gradient.numel() for gradient in gradients])
    for gradient, mean in zip(gradients, means, strict=True):
        gradient.copy_(mean.view(gradient.shape))


def broadcast_buffers(module: nn.Module) -> None:
    """Copy rank 0's buffers to all ranks, each of which has its own batch statistics."""
    _broadcast_tensors(module.buffers())


def broadcast_parameters(module: nn.Module) -> None:
    """Copy rank 0's parameters to all ranks. Averaged gradients then keep them equal."""
    _broadcast_tensors(module.parameters())


@torch.no_grad()
def _broadcast_tensors(tensors: Iterable[Tensor]) -> None:
    if get_world_size() == 1:
        return
    for tensor in tensors:
        contiguous_tensor = tensor.detach().contiguous()
        distributed.broadcast(contiguous_tensor, 0)
        tensor.copy_(contiguous_tensor)
