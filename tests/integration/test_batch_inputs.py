"""A directory with unreadable and unsupported files, on the command line."""

import pytest
from PIL import Image

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["rate", "export"])
def test_each_bad_or_skipped_file_gets_one_line(collins_image, tmp_path, run_cli, command):
    directory = tmp_path / "in"
    directory.mkdir()
    Image.new("RGB", (64, 64)).save(directory / "a.heif", "AVIF")
    content = (directory / "a.heif").read_bytes()
    (directory / "a.heif").write_bytes(content.replace(b"avif", b"mif1").replace(b"av01", b"unci"))
    collins_image.save(directory / "b.jfif", "JPEG")
    for name in ("c.bmp", "d.jpg.facedial", "d.xmp", ".DS_Store"):
        (directory / name).touch()

    options = ["-o", tmp_path / "out"] if command == "export" else []
    result = run_cli(command, directory, *options)
    assert result.exit_code == 1
    skipped_line, failure_line = result.stderr.splitlines()
    assert skipped_line.startswith(f"Skipped {directory / 'c.bmp'}")
    assert failure_line.startswith(f"Cannot open {directory / 'a.heif'}")
    assert "b.jfif" in result.stdout
