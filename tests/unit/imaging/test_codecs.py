"""Decoding and encoding of image files, without any model."""

import struct
import zlib

import numpy as np
import pytest
import pyvips
from PIL import Image

from app.common.errors import FileFormatError, InputError, StorageError
from app.imaging import formats
from app.imaging.decoding import read_photo
from app.imaging.encoding import ExportOptions, write_animation, write_photo
from app.imaging.libvips import suspend_operation_cache
from app.imaging.photo import Photo
from tests.support.image_files import WRITERS, write_bayer_dng


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lossless_format_preserves_pixels(tmp_path, suffix, channel_count, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (9, 7, channel_count), dtype)
    path = tmp_path / f"фото [1]{suffix}"
    write_photo(Photo(pixels), path)
    assert np.array_equal(read_photo(path).pixels, pixels)


@pytest.mark.parametrize("suffix", formats.SAVE_SUFFIXES)
def test_written_file_has_signature_of_its_suffix(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_photo(Photo(np.zeros((8, 8, 3), np.uint8)), path)
    header = path.read_bytes()[: formats.SIGNATURE_BYTE_COUNT]
    assert formats.detect_format(path, header) is formats.get_output_format(path)


@pytest.mark.parametrize(
    ("source_name", "expected_suffix"),
    [("a.JPG", ".JPG"), ("a.heic", ".jpg"), ("a.avif", ".png"), ("a.NEF", ".tif"), ("a", ".png")],
)
def test_export_suffix_is_writable(tmp_path, source_name, expected_suffix):
    assert formats.get_export_suffix(tmp_path / source_name) == expected_suffix


@pytest.mark.parametrize(
    "file_name",
    [
        "orientation-1.jpg",
        "plain.JPEG",
        "alpha.png",
        "p3-16.png",
        "cmyk-16.tif",
        "plain.webp",
        "plain.avif",
        "10-bit.HEIC",
        "bayer.dng",
    ],
)
def test_read_photo_rejects_truncated_file(collins_image, tmp_path, file_name):
    path = tmp_path / file_name
    WRITERS.get(file_name, write_bayer_dng)(collins_image.crop((61, 0, 400, 300)), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(FileFormatError, match=f"{file_name}: .*truncated"):
        read_photo(path)


@pytest.mark.parametrize(("content", "cause"), [(b"<html>", "named as JPEG"), (b"", "is empty")])
def test_read_photo_rejects_file_without_image(tmp_path, content, cause):
    path = tmp_path / "a.jpg"
    path.write_bytes(content)
    with pytest.raises(FileFormatError, match=cause):
        read_photo(path)


def test_read_photo_reports_missing_file(tmp_path):
    with pytest.raises(StorageError, match=r"missing\.jpg"):
        read_photo(tmp_path / "missing.jpg")


def test_read_photo_rejects_oversized_image_from_header(portrait_path):
    content = bytearray(portrait_path.read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 10_001)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    portrait_path.write_bytes(content)
    with pytest.raises(FileFormatError, match=r"20000 x 10001 .* 200 megapixels"):
        read_photo(portrait_path)


@pytest.mark.parametrize(("max_size", "expected_size"), [(128, 128), (4000, 512)])
def test_max_size_shrinks_but_never_enlarges(portrait_path, max_size, expected_size):
    expected_shape = (expected_size, expected_size, 3)
    assert read_photo(portrait_path, max_size).pixels.shape == expected_shape
    assert read_photo(portrait_path).resize_to_fit(max_size).pixels.shape == expected_shape


def test_failed_write_preserves_existing_file(tmp_path):
    path = tmp_path / "out.webp"
    path.write_bytes(b"previous")
    photo_too_wide_for_webp = Photo(np.zeros((1, 20_000, 3), np.uint8))
    with pytest.raises(StorageError, match="WebP"):
        write_photo(photo_too_wide_for_webp, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


def test_write_photo_rejects_read_only_format(tmp_path):
    with pytest.raises(InputError, match=r"\.jpg"):
        write_photo(Photo(np.zeros((8, 8, 3), np.uint8)), tmp_path / "out.heic")


@pytest.mark.parametrize(("name", "value"), [("quality", 0), ("quality", 101), ("size", 0)])
def test_export_options_reject_out_of_range_value(name, value):
    with pytest.raises(InputError, match=f"{name} is {value}"):
        ExportOptions(**{name: value})


@pytest.mark.parametrize("suffix", [".GIF", ".webp"])
def test_animation_has_each_frame_with_its_duration(tmp_path, suffix):
    frames = [np.full((8, 8, 3), level, np.uint8) for level in (0, 120, 250)]
    path = tmp_path / f"out{suffix}"
    write_animation(frames, [700, 70, 140], path, Photo(frames[0]))
    durations_ms = []
    with Image.open(path) as animation:
        for index in range(animation.n_frames):
            animation.seek(index)
            animation.load()
            durations_ms.append(animation.info["duration"])
    assert durations_ms == [700, 70, 140]


def test_nested_cache_suspension_restores_size_at_outermost_exit():
    expected_size = pyvips.cache_get_max()
    assert expected_size > 0
    with suspend_operation_cache:
        with suspend_operation_cache:
            pass
        assert pyvips.cache_get_max() == 0
    assert pyvips.cache_get_max() == expected_size
