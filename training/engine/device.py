"""Selects the device and the precision of training, and copies data to that device."""

import numpy as np
import torch
from torch import Tensor

from training.engine.distributed import get_local_rank


def select_device() -> torch.device:
    """Return the GPU of this process's local rank, or the CPU if CUDA is unavailable."""
    if torch.cuda.is_available():
        return torch.device("cuda", get_local_rank())
    return torch.device("cpu")


def create_autocast(device: torch.device, *, enabled: bool = True) -> torch.autocast:
    """Return a bfloat16 context, which is active only if `device` supports bfloat16 natively.

    Emulated bfloat16 is far slower than single precision. The cache of cast weights is disabled,
    because CUDA graph capture does not support it.
    """
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled and is_native, cache_enabled=False)


def copy_to_device(
    values: np.ndarray | Tensor, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """Return host `values` as a tensor on `device`, without waiting for the device.

    A copy from pageable memory would synchronize the CUDA stream, so it goes through pinned memory.
    On the CPU, the result may share memory with `values`.
    """
    tensor = torch.as_tensor(values, dtype=dtype)
    if device.type == "cuda":
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor
