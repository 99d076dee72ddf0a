"""Damaged files are refused on every path, and harmless deviations are not."""

import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image

from app.common.errors import FileFormatError
from app.imaging.decoding import read_photo
from tests.support.color_files import FILE_KINDS

ONE_KIND_PER_CODEC = [
    "baseline.jfif",
    "progressive.jpg",
    "16-bit.png",
    "lossless.webp",
    "none.tif",
    "jpeg.tif",
    "ycbcr.tif",
    "zstd.tif",
    "10-bit.avif",
    "p3-cicp.heic",
    "lossless.jxl",
    "rle-selection.psd",
    "16-bit.psd",
]
JPEG_OPTIONS = [
    {"mode": "RGB"},
    {"mode": "RGB", "progressive": True},
    {"mode": "RGB", "restart_marker_rows": 1},
    {"mode": "L"},
    {"mode": "CMYK"},
]


@pytest.fixture(scope="module")
def pixels(collins_image):
    return np.asarray(collins_image.crop((160, 80, 288, 176)))


def encode_jpeg(pixels, mode="RGB", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, "JPEG", quality=95, **options)
    return buffer.getvalue()


def assert_refused(path, content):
    path.write_bytes(content)
    for max_size in (None, 8):
        with pytest.raises(FileFormatError, match="truncated or damaged"):
            read_photo(path, max_size)


def overwrite_with_zeros(content):
    start = len(content) // 2
    return content[:start] + bytes(1024) + content[start + 1024 :]


@pytest.mark.parametrize("file_name", ONE_KIND_PER_CODEC)
def test_truncated_file_is_refused(pixels, tmp_path, file_name):
    path = tmp_path / file_name
    FILE_KINDS[file_name].write(path, pixels)
    content = path.read_bytes()
    for size in (40, len(content) // 2, len(content) * 49 // 50):
        assert_refused(path, content[:size])


@pytest.mark.parametrize(
    "file_name",
    [
        "baseline.jfif",
        "16-bit.png",
        "zlib.tif",
        "lzw.tif",
        "jpeg.tif",
        "packbits.tif",
        "rle-selection.psd",
    ],
)
def test_zeroed_sector_is_refused(pixels, tmp_path, file_name):
    path = tmp_path / file_name
    FILE_KINDS[file_name].write(path, pixels)
    assert_refused(path, overwrite_with_zeros(path.read_bytes()))


@pytest.mark.parametrize("file_name", ONE_KIND_PER_CODEC)
def test_mutated_header_opens_or_raises_format_error(pixels, tmp_path, capfd, file_name):
    path = tmp_path / file_name
    FILE_KINDS[file_name].write(path, pixels[:16, :16])
    content = np.fromfile(path, np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(15):
        mutated_content = content.copy()
        mutated_content[rng.integers(min(400, len(content)), size=2)] = rng.integers(256, size=2)
        mutated_content.tofile(path)
        try:
            outcome = read_photo(path).srgb.shape[2] == 3
        except FileFormatError as error:
            outcome = "\n" not in str(error)
        assert outcome
    assert not capfd.readouterr().err


def test_tiff_with_missing_strip_is_refused(pixels, tmp_path):
    path = tmp_path / "sparse.tif"
    tifffile.imwrite(path, pixels, rowsperstrip=48, compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tag = tiff.pages.first.tags["StripByteCounts"]
        tag.overwrite((tag.value[0], 0))
    assert_refused(path, path.read_bytes())


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_jpeg_opens_without_end_marker_but_not_without_data(pixels, tmp_path, options):
    path = tmp_path / "a.jpg"
    content = encode_jpeg(pixels, **options)
    path.write_bytes(content)
    expected_pixels = read_photo(path).pixels
    path.write_bytes(content[:-2])
    photo = read_photo(path)
    assert np.array_equal(photo.pixels, expected_pixels)
    assert "no end marker" in photo.notice
    assert_refused(path, content[: len(content) // 2])
    assert_refused(path, content[: len(content) // 2] + content[-2:])


def test_jpeg_that_lacks_only_its_last_bytes_is_refused(pixels, tmp_path):
    assert_refused(tmp_path / "a.jpg", encode_jpeg(pixels, subsampling=0)[:-12])


def test_progressive_jpeg_without_its_last_scan_is_refused(pixels, tmp_path):
    content = encode_jpeg(pixels, progressive=True)
    assert_refused(tmp_path / "a.jpg", content[: content.rindex(b"\xff\xc4")])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"(?=\xff\xc0)", b"junk"),
        (rb"JFIF\0\x01", b"JFIF\0\2"),
        (rb"\x11\0\x3f\0", b"\x11\0\0\0"),
        (rb"(?=\xff\xd9)", bytes(500)),
        (rb"(?<=\xff\xd9)", b"trailer \xff\xda"),
    ],
    ids=["bytes between segments", "JFIF version", "scan parameters", "padding", "trailer"],
)
def test_jpeg_with_harmless_deviation_opens(pixels, tmp_path, pattern, replacement):
    content = encode_jpeg(pixels)
    deviating_content, match_count = re.subn(pattern, lambda _: replacement, content, count=1)
    assert match_count == 1
    (tmp_path / "a.jpg").write_bytes(deviating_content)
    photo = read_photo(tmp_path / "a.jpg")
    assert np.array_equal(photo.pixels, Image.open(io.BytesIO(content)))
    assert not photo.notice


def test_png_without_end_chunk_opens(pixels, tmp_path):
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:-12])
    assert np.array_equal(read_photo(path).pixels, pixels)
