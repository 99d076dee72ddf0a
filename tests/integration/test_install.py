"""The application as installed: from a wheel, outside the checkout, and without PyTorch."""

import ctypes
import subprocess
import sys
import zipfile

import pytest
from hatchling.build import build_wheel

from app.common.errors import FacedialError
from app.common.paths import SHIPPED_MODEL_DIRECTORY
from app.ui.application import require_qt
from tests.support.paths import REPOSITORY_ROOT

EDIT_WITH_WHEEL_SCRIPT = """
import sys
import app.ui.main_window
from app.__main__ import main
from app.common.paths import SAMPLE_PHOTO_PATH
assert "site" in SAMPLE_PHOTO_PATH.parts
assert main(["edit", str(SAMPLE_PHOTO_PATH), "-o", "out.jpg", "--to", "age=70"]) == 0
assert not {"torch", "training"} & set(sys.modules)
"""


@pytest.mark.slow
def test_wheel_works_outside_the_checkout(tmp_path, monkeypatch, subprocess_environment):
    monkeypatch.chdir(REPOSITORY_ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
    environment = subprocess_environment | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", EDIT_WITH_WHEEL_SCRIPT]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "out.jpg").stat().st_size > 10_000


@pytest.mark.gui
@pytest.mark.skipif(sys.platform != "linux", reason="Qt needs system libraries on Linux only")
def test_missing_qt_library_is_named(monkeypatch):
    def fail_to_load(path):
        raise OSError("libxcb-cursor.so.0: cannot open shared object file: No such file")

    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(ctypes, "CDLL", fail_to_load)
    with pytest.raises(FacedialError, match=r"libxcb-cursor\.so\.0.*apt install"):
        require_qt()


def test_shipped_models_stay_under_60_mib():
    assert (
        0
        < sum(path.stat().st_size for path in SHIPPED_MODEL_DIRECTORY.rglob("*.onnx"))
        < 60 * 2**20
    )
