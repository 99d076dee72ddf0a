"""An ONNX model that loads on first use, and runs on the GPU where one works."""

import hashlib
import logging
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from app.common.arrays import Array
from app.common.errors import ModelError, format_exception_summary
from app.models import providers
from app.models.sessions import create_zero_inputs, run_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

logger = logging.getLogger(__name__)


class OnnxModel:
    """A lazily loaded, thread-safe model. Calls take and return arrays without a batch axis.

    Args:
        path: The ONNX file.
        use_gpu: True requires CUDA, and False requires the CPU. None uses CUDA if the probe
            succeeds, and falls back to the CPU if this model later fails there, for example
            because another program has filled the GPU's memory.
        sha256: If given, the file must have this hash.
    """

    def __init__(
        self, path: Path, *, use_gpu: bool | None = None, sha256: str | None = None
    ) -> None:
        self.path = path
        self._sha256 = sha256
        self._use_gpu = use_gpu
        self._session: InferenceSession | None = None
        self._lock = threading.Lock()

    def __call__(self, **inputs: Array) -> list[Array]:
        """Run the model on one sample, given by input name, and return its outputs in order.

        Raises:
            ModelError: The model cannot be loaded or run, or an output is not finite.
        """
        session = self.load_session()
        try:
            return run_session(session, self.path, inputs)
        except ModelError as cuda_error:
            if self._use_gpu or not providers.is_cuda_session(session):
                raise
            # If the CPU fails too, the inputs are at fault, and the CUDA session is retained.
            cpu_session = providers.create_cpu_session(self.path)
            outputs = run_session(cpu_session, self.path, inputs)
            self._log_cpu_fallback(cuda_error)
            with self._lock:
                self._session = cpu_session
            return outputs

    def load_session(self) -> InferenceSession:
        """Return the inference session, creating it on the first call, or raise `ModelError`."""
        with self._lock:
            if self._session is None:
                self._session = self._create_session()
            return self._session

    def run_smoke_test(self) -> None:
        """Run the model on zeros, and raise `ModelError` if that fails."""
        self(**create_zero_inputs(self.load_session()))

    def _create_session(self) -> InferenceSession:
        if self._sha256 and (actual_hash := compute_file_sha256(self.path)) != self._sha256:
            raise ModelError(
                f"{self.path} is not the network that the pack was made for: its SHA-256 is "
                f"{actual_hash}, but the manifest requires {self._sha256}"
            )
        if self._use_gpu:
            return providers.create_cuda_session(self.path)
        if self._use_gpu is False or providers.diagnose_gpu():
            return providers.create_cpu_session(self.path)
        try:
            return providers.create_cuda_session(self.path)
        except ModelError as cuda_error:
            session = providers.create_cpu_session(self.path)
            self._log_cpu_fallback(cuda_error)
            return session

    def _log_cpu_fallback(self, cuda_error: ModelError) -> None:
        logger.warning(
            "%s runs on the CPU, because CUDA failed: %s",
            self.path,
            cuda_error,
            exc_info=cuda_error,
        )


def compute_file_sha256(path: Path) -> str:
    """Return the SHA-256 of the model file at `path` in hexadecimal, or raise `ModelError`."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(
            f"Cannot load the model {path}: {format_exception_summary(error)}"
        ) from error


def preload_models(models: Iterable[OnnxModel]) -> None:
    """Load `models` on a background thread. A model that fails raises its error on first use."""
    # The probe briefly redirects standard output, so it must run on the calling thread.
    providers.diagnose_gpu()
    executor = ThreadPoolExecutor(1, "preload")
    for model in models:
        executor.submit(model.load_session)
    executor.shutdown(wait=False)
