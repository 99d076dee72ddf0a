"""The CUDA probe, and the choice of ONNX Runtime's execution provider."""

import contextlib
import ctypes
import functools
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from app.common.errors import InputError, ModelError
from app.common.paths import FACE_MODEL_DIRECTORY
from app.models.sessions import create_session, create_zero_inputs, import_onnx_runtime, run_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
# By default, CUDA rounds to TF32, and benchmarks every algorithm on each model's first run.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
_PROBE_MODEL_PATH = FACE_MODEL_DIRECTORY / "mesh.onnx"
_INSTALL_CUDA_COMMAND = 'pip install "onnxruntime-gpu[cuda,cudnn]"'

_gpu_device_id = 0


class GpuDiagnostic(NamedTuple):
    """Why CUDA is unavailable, and what the user can do to enable it."""

    cause: str
    remedy: str


def select_gpu(device_id: int) -> None:
    """Run the sessions created after this call on the CUDA device with index `device_id`."""
    global _gpu_device_id
    if device_id < 0:
        raise InputError(f"device_id is {device_id}, but must be 0 or greater")
    _gpu_device_id = device_id
    diagnose_gpu.cache_clear()


@functools.cache
def diagnose_gpu() -> GpuDiagnostic | None:
    """Return None if the selected GPU runs models, or else why it does not.

    ONNX Runtime lists the CUDA provider even where it cannot start, so this runs a model on it.
    """
    onnxruntime = import_onnx_runtime()
    if CUDA_PROVIDER not in onnxruntime.get_available_providers() or getattr(sys, "frozen", False):
        return GpuDiagnostic(
            "this build has no CUDA",
            'On Linux or Windows for x86-64, install from the source with: pip install ".[cuda]"',
        )
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return GpuDiagnostic(
            "there is no NVIDIA driver", "If there is an NVIDIA GPU, install its driver"
        )
    with contextlib.redirect_stdout(io.StringIO()) as preload_output:
        onnxruntime.preload_dlls()  # Without this, CUDA libraries installed by pip are not found.
    try:
        session = create_cuda_session(_PROBE_MODEL_PATH)
        run_session(session, _PROBE_MODEL_PATH, create_zero_inputs(session))
    except ModelError as error:
        for line in preload_output.getvalue().splitlines():
            if "Failed" in line:
                return GpuDiagnostic(line, _INSTALL_CUDA_COMMAND)
        return GpuDiagnostic(
            str(error),
            f"Update the driver for CUDA {onnxruntime.cuda_version}, unset any "
            f"CUDA_VISIBLE_DEVICES, and run: {_INSTALL_CUDA_COMMAND}",
        )
    return None


def get_provider_name() -> Literal["CPU", "CUDA"]:
    """Return the name of the provider that models use by default."""
    return "CPU" if diagnose_gpu() else "CUDA"


def create_cpu_session(path: Path) -> InferenceSession:
    """Load the model at `path` on the CPU, or raise `ModelError`."""
    return create_session(path, [CPU_PROVIDER])


def create_cuda_session(path: Path) -> InferenceSession:
    """Load the model at `path` on the selected GPU, or raise `ModelError`."""
    options = CUDA_OPTIONS | {"device_id": str(_gpu_device_id)}
    session = create_session(path, [(CUDA_PROVIDER, options), CPU_PROVIDER])
    if not is_cuda_session(session):
        raise ModelError(f"ONNX Runtime could not start CUDA on device {_gpu_device_id}")
    return session


def is_cuda_session(session: InferenceSession) -> bool:
    """Return whether `session` has the CUDA provider."""
    return CUDA_PROVIDER in session.get_providers()
