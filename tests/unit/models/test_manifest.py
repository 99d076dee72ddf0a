"""Reading slider manifests of every format."""

import shutil

import pytest

from app.common.errors import FileFormatError, NewerFormatError
from app.models.manifest import read_manifest
from tests.support.paths import FIXTURE_DIRECTORY
from tests.support.stub_packs import replace_in_manifest


def test_format_1_is_read():
    manifest = read_manifest(FIXTURE_DIRECTORY / "pack-format-1")
    assert manifest.attribute.knots == (1, 30, 100)
    assert manifest.scale.compute_interval(0.0, 1.0).tolist() == [30, 24, 42]
    assert manifest.estimate_median_error(10) is None


def test_format_2_is_read():
    manifest = read_manifest(FIXTURE_DIRECTORY / "pack-format-2")
    assert manifest.stages == ("picture",)
    assert manifest.gains == (1.2, 0.9)
    assert manifest.estimate_median_error(-2) == 0.75


def test_format_3_is_read():
    manifest = read_manifest(FIXTURE_DIRECTORY / "pack-format-3")
    assert manifest.stages == ("head",)
    assert manifest.median_errors == ((10, 4), (30, 8))
    assert len(manifest.responses) == 2


@pytest.mark.parametrize(
    ("old_text", "new_text", "error_type", "cause"),
    [
        ('"format": 1', '"format": 99', NewerFormatError, "format 99"),
        ("[1, 30, 100]", "[30, 1, 100]", FileFormatError, "`knots` must ascend"),
        ('"rating_size"', '"size"', FileFormatError, "rating_size"),
    ],
)
def test_invalid_manifest_error_names_cause(tmp_path, old_text, new_text, error_type, cause):
    directory = shutil.copytree(FIXTURE_DIRECTORY / "pack-format-1", tmp_path / "pack")
    replace_in_manifest(directory, old_text, new_text)
    with pytest.raises(error_type, match=cause):
        read_manifest(directory)
