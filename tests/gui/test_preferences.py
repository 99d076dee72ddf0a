"""Typed preferences, and their compatibility with the keys that earlier releases stored."""

import pytest
from PySide6.QtCore import QSettings

from app.ui.support.preferences import Preferences

RELEASE_0_4_0_SETTINGS = """\
[General]
filmstrip=true
geometry=@ByteArray(abc)
recent=/photos/a.jpg
theme=Dark

[compare]
attribute=tired
folder=/photos
rater=first

[export]
format=.png
pattern={name}-{n}
quality=80
size=1024
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("theme", "Dark"),
        ("window_geometry", b"abc"),
        ("is_filmstrip_visible", True),
        ("recent_paths", ["/photos/a.jpg"]),
        ("export_pattern", "{name}-{n}"),
        ("export_suffix", ".png"),
        ("export_quality", 80),
        ("export_max_size", 1024),
        ("annotation_directory", "/photos"),
        ("annotation_attribute", "tired"),
        ("annotation_rater", "first"),
    ],
)
def test_preferences_read_keys_of_release_0_4_0(tmp_path, name, expected):
    path = tmp_path / "stored.ini"
    path.write_text(RELEASE_0_4_0_SETTINGS)
    preferences = Preferences(QSettings(str(path), QSettings.Format.IniFormat))
    assert getattr(preferences, name) == expected


def test_missing_keys_have_defaults(preferences):
    assert preferences.theme == "System"
    assert preferences.window_geometry.isEmpty()
    assert preferences.is_filmstrip_visible is False
    assert preferences.recent_paths == []
    assert preferences.export_quality == 95


def test_cleared_list_is_read_back_from_file_as_empty(preferences, tmp_path):
    preferences.recent_paths = []
    preferences.settings.sync()
    copy_path = (tmp_path / "preferences.ini").copy(tmp_path / "copy.ini")
    assert Preferences(QSettings(str(copy_path), QSettings.Format.IniFormat)).recent_paths == []
