"""Provider selection, and the fallback to the CPU, with a simulated CUDA provider."""

import functools

import numpy as np
import pytest

from app.common.errors import InputError, ModelError
from app.models import providers
from app.models.onnx_model import OnnxModel
from app.models.sessions import import_onnx_runtime
from tests.support.stub_packs import write_constant_model

VALID_INPUT = np.zeros(3, np.float32)


class SimulatedCuda:
    """Creates real CPU sessions that report CUDA when it is requested, and fail on demand."""

    def __init__(self, session_type):
        self.session_type = session_type
        self.failing_operation = None
        self.requested_options = []

    def create_session(self, model, options, requested_providers, **keywords):
        session = self.session_type(model, options, [providers.CPU_PROVIDER], **keywords)
        if requested_providers == [providers.CPU_PROVIDER]:
            return session
        self.requested_options.append(requested_providers[0][1])
        self.raise_if_failing("load")
        run_on_cpu = session.run

        def run_or_fail(*arguments):
            self.raise_if_failing("run")
            return run_on_cpu(*arguments)

        session.run = run_or_fail
        if self.failing_operation != "start":
            session.get_providers = lambda: [providers.CUDA_PROVIDER, providers.CPU_PROVIDER]
        return session

    def raise_if_failing(self, operation):
        if self.failing_operation == operation:
            raise RuntimeError("CUDA out of memory")


@pytest.fixture
def cuda(monkeypatch):
    onnxruntime = import_onnx_runtime()
    simulated_cuda = SimulatedCuda(onnxruntime.InferenceSession)
    monkeypatch.setattr(onnxruntime, "InferenceSession", simulated_cuda.create_session)
    monkeypatch.setattr(providers, "diagnose_gpu", functools.cache(lambda: None))
    yield simulated_cuda
    providers.select_gpu(0)


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.onnx"
    write_constant_model(path, {"x": (3,)}, y=([2], 7))
    return path


def test_session_uses_selected_gpu(cuda, model_path):
    OnnxModel(model_path).load_session()
    providers.select_gpu(3)
    OnnxModel(model_path).load_session()
    assert [options["device_id"] for options in cuda.requested_options] == ["0", "3"]


def test_select_gpu_rejects_negative_index():
    with pytest.raises(InputError, match="device_id is -1"):
        providers.select_gpu(-1)


@pytest.mark.parametrize("operation", ["load", "start", "run"])
def test_cuda_failure_falls_back_to_cpu_with_one_warning(cuda, model_path, operation, caplog):
    cuda.failing_operation = operation
    model = OnnxModel(model_path)
    for _ in range(2):
        assert model(x=VALID_INPUT)[0].tolist() == [7, 7]
    assert not providers.is_cuda_session(model.load_session())
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.parametrize("operation", ["load", "start", "run"])
def test_required_gpu_does_not_fall_back(cuda, model_path, operation):
    cuda.failing_operation = operation
    with pytest.raises(ModelError, match="CUDA"):
        OnnxModel(model_path, use_gpu=True)(x=VALID_INPUT)


@pytest.mark.usefixtures("cuda")
def test_invalid_input_raises_and_retains_cuda_session(model_path):
    model = OnnxModel(model_path)
    with pytest.raises(ModelError, match="Cannot run"):
        model(x=np.zeros(4, np.float32))
    assert providers.is_cuda_session(model.load_session())


def test_non_finite_output_raises_model_error(tmp_path):
    write_constant_model(tmp_path / "model.onnx", {"x": (3,)}, y=([2], np.nan))
    with pytest.raises(ModelError, match="NaN"):
        OnnxModel(tmp_path / "model.onnx", use_gpu=False).run_smoke_test()
