"""The global state of ONNX Runtime, libvips and ElementTree, observed in a fresh interpreter."""

import json
import subprocess
import sys

import pytest

from tests.support.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

SCRIPT = """
import importlib.util, json, os, sys
from xml.etree import ElementTree

if sys.argv[1] == "application":
    from app.common.process_config import configure_process
    configure_process()

import pyvips
pyvips.cache_set_max(37)
calls = []

# Wrap ONNX Runtime's global setters as soon as Facedial imports it.
class RecordingFinder:
    def find_spec(self, name, path, target=None):
        if name != "onnxruntime":
            return None
        sys.meta_path.remove(self)
        calls.append("import with ORT_DISABLE_TELEMETRY=" + os.environ["ORT_DISABLE_TELEMETRY"])
        spec = importlib.util.find_spec(name)
        execute_module = spec.loader.exec_module

        def execute_and_wrap(module):
            execute_module(module)
            for setter in (
                "disable_telemetry_events",
                "set_default_logger_severity",
                "create_and_register_allocator",
            ):
                def record_call(*arguments, setter=setter, function=getattr(module, setter)):
                    calls.append(setter)
                    return function(*arguments)
                setattr(module, setter, record_call)

        spec.loader.exec_module = execute_and_wrap
        return spec

sys.meta_path.insert(0, RecordingFinder())

import facedial
import app.imaging.encoding, app.models.registry
from app.common.paths import FACE_MODEL_DIRECTORY, SAMPLE_PHOTO_PATH
from app.imaging.decoding import read_photo
from app.models.onnx_model import OnnxModel

state = {"calls_after_import": list(calls), "cache_size_after_import": pyvips.cache_get_max()}
read_photo(SAMPLE_PHOTO_PATH, 64)
for _ in range(2):
    model = OnnxModel(FACE_MODEL_DIRECTORY / "mesh.onnx", use_gpu=False)
    model.run_smoke_test()
state["uses_memory_pattern"] = model.load_session().get_session_options().enable_mem_pattern
state["calls_after_use"] = calls
state["cache_size_after_use"] = pyvips.cache_get_max()
element = ElementTree.Element("{adobe:ns:meta/}xmpmeta")
state["xml"] = ElementTree.tostring(element, encoding="unicode")
print(json.dumps(state))
"""
TELEMETRY_CALLS = ["import with ORT_DISABLE_TELEMETRY=1", "disable_telemetry_events"]


def observe_state(role, environment):
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    command = [sys.executable, "-c", SCRIPT, role]
    return json.loads(subprocess.check_output(command, cwd=REPOSITORY_ROOT, env=environment))


def test_library_use_only_disables_telemetry(subprocess_environment):
    state = observe_state("library", subprocess_environment)
    assert state["calls_after_import"] == []
    assert state["calls_after_use"] == TELEMETRY_CALLS
    assert state["cache_size_after_import"] == 37
    assert state["cache_size_after_use"] == 37
    assert state["xml"].startswith("<ns0:")
    assert not state["uses_memory_pattern"]


def test_configured_process_sets_logger_and_allocator_once(subprocess_environment):
    state = observe_state("application", subprocess_environment)
    assert state["calls_after_use"] == [
        *TELEMETRY_CALLS,
        "set_default_logger_severity",
        "create_and_register_allocator",
    ]
    assert state["uses_memory_pattern"]
