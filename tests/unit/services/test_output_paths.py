from pathlib import Path

import pytest

from app.common.errors import InputError
from app.common.output_policy import validate_output_path
from app.services.output_paths import (
    generate_output_paths,
    generate_unused_output_paths,
    require_no_input_collision,
    validate_name_pattern,
)


def test_names_differ_after_case_folding_and_unicode_normalization():
    source_names = ("x/é.jpg", "y/É.JPG", "e\u0301.jpg", "é-2.jpg", "{n}.cr2", "p.heic")
    source_paths = [*map(Path, source_names)]
    paths = generate_output_paths(Path(), source_paths, "{Name}", reserved_names=["P.jpg"])
    expected_names = ["é.jpg", "É-2.JPG", "e\u0301-3.jpg", "é-2-2.jpg", "{n}.tif", "p-2.jpg"]
    assert [path.name for path in paths] == expected_names


def test_number_placeholder_is_zero_padded():
    paths = generate_output_paths(Path("out"), [Path("a.jpg"), Path("b.jpg")], "s{n}", ".png")
    assert paths == [Path("out/s001.png"), Path("out/s002.png")]


def test_unused_paths_avoid_existing_files(tmp_path):
    (tmp_path / "A.jpg").touch()
    paths = generate_unused_output_paths(tmp_path, [Path("a.jpg")], "{name}")
    assert paths == [tmp_path / "a-2.jpg"]


@pytest.mark.parametrize("pattern", ["", " ", "../{name}", "{date}", ".{name}", "a:b"])
def test_invalid_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="pattern"):
        validate_name_pattern(pattern)


def test_two_missing_files_are_distinct(tmp_path):
    source_path = tmp_path / "a.jpg"
    output_path = tmp_path / "b.jpg"
    validate_output_path(output_path, [source_path], overwrite=True)
    source_path.touch()
    output_path.symlink_to(source_path)
    with pytest.raises(InputError, match=r"b\.jpg"):
        validate_output_path(output_path, [source_path], overwrite=True)


def test_output_may_replace_its_own_input_but_no_other(tmp_path):
    paths = [tmp_path / "a.jpg", tmp_path / "b.jpg"]
    for path in paths:
        path.touch()
    require_no_input_collision(paths, paths)
    with pytest.raises(InputError, match="another input"):
        require_no_input_collision(paths, paths[::-1])
