"""Tone mapping, gamut, gray, alpha, and the color spaces that are refused by name."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from app.common.errors import FileFormatError
from app.imaging.decoding import read_photo
from tests.support import color_files
from tests.support.color_files import FILE_KINDS, P3_PROFILE, write_heic, write_png, write_psd
from tests.support.metadata import create_xmp

GRAY_RAMP = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (16, 1, 1))
RED_PATCH = np.full((16, 16, 3), (200, 40, 40), np.uint8)
EXTRA_CHANNELS = ("extra channels",)
PQ_CHUNK = bytes([9, 16, 0, 1])


def test_tone_mapping_keeps_midtones_and_separates_highlights(tmp_path):
    linear = np.tile(np.array([0.216, 0.5, 1, 2, 4, 8])[None, :, None], (4, 1, 3))
    write_png(tmp_path / "a.png", color_files.encode_pq(linear, 16), 1, cICP=PQ_CHUNK)
    photo = read_photo(tmp_path / "a.png")
    levels = photo.srgb[0, :, 0].astype(int)
    assert levels[[0, 1, -1]].tolist() == [128, 188, 255]
    assert (np.diff(levels) > 0).all()
    assert photo.conversion_losses == ("HDR range",)


def test_float_highlights_are_tone_mapped(tmp_path):
    linear = np.tile(np.float32([0.216, 1, 4])[None, :, None], (4, 1, 3))
    tifffile.imwrite(tmp_path / "a.tif", linear, photometric="rgb")
    photo = read_photo(tmp_path / "a.tif")
    assert photo.srgb[0, :, 0] == pytest.approx([128, 232, 255], abs=1)
    assert "tone-mapped" in photo.notice


def test_hdr_declared_in_icc_profile_is_tone_mapped(tmp_path):
    FILE_KINDS["pq.jxl"].write(tmp_path / "a.jxl", RED_PATCH)
    profile = imagecodecs.jpegxl_info((tmp_path / "a.jxl").read_bytes())["iccprofile"]
    tifffile.imwrite(
        tmp_path / "a.tif", color_files.convert_to_pq(16)(RED_PATCH), iccprofile=profile
    )
    assert read_photo(tmp_path / "a.tif").srgb[0, 0] == pytest.approx([200, 40, 40], abs=1)


def test_colors_beyond_srgb_are_converted_to_display_p3(tmp_path):
    lab = np.full((4, 4, 3), (138, 92, 80), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", lab, photometric="cielab")
    assert read_photo(tmp_path / "a.tif").profile == P3_PROFILE


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_limited_range_gray_is_expanded(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".avif":
        image = Image.fromarray(GRAY_RAMP[..., 0])
        image.save(path, quality=100, subsampling="4:0:0", range="limited", speed=10)
    else:
        write_heic(path, np.uint8(np.rint(16 + GRAY_RAMP * (219 / 255))), 1, full_range_flag=0)
    assert np.abs(read_photo(path).srgb.astype(int) - GRAY_RAMP).max() <= 1


def test_gamma_of_gray_png_is_applied(tmp_path):
    linear = color_files.raise_to_power(1, 16)(GRAY_RAMP)
    write_png(tmp_path / "a.png", linear, 1, gAMA=struct.pack(">I", 100_000))
    assert np.abs(read_photo(tmp_path / "a.png").srgb.astype(int) - GRAY_RAMP).max() <= 1


@pytest.mark.parametrize(
    ("stored_pixels", "options", "expected_pixels"),
    [
        (~GRAY_RAMP[..., 0], {"photometric": "miniswhite"}, GRAY_RAMP),
        (GRAY_RAMP[..., 0] > 99, {"photometric": "minisblack"}, 255 * (GRAY_RAMP > 99)),
        (GRAY_RAMP[..., 0] // 16, {"bitspersample": 4}, GRAY_RAMP // 16 * 17),
        (
            ~GRAY_RAMP[..., 0],
            {"photometric": "palette", "colormap": np.uint16([range(65535, -1, -257)] * 3)},
            GRAY_RAMP.repeat(3, 2),
        ),
    ],
)
def test_gray_and_palette_tiff_is_decoded(tmp_path, stored_pixels, options, expected_pixels):
    tifffile.imwrite(tmp_path / "a.tif", stored_pixels, **options)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels, expected_pixels)


@pytest.mark.parametrize(
    ("stored_pixel", "extra_samples", "expected_pixel", "expected_losses"),
    [
        ((200, 40, 40, 51), ["unassalpha"], (200, 40, 40, 51), ()),
        ((40, 8, 8, 51), ["assocalpha"], (200, 40, 40, 51), ()),
        ((200, 40, 40, 0, 51), ["unspecified", "unassalpha"], (200, 40, 40, 51), EXTRA_CHANNELS),
        ((200, 40, 40, 0, 0), ["unspecified"] * 2, (200, 40, 40), EXTRA_CHANNELS),
    ],
)  # fmt: skip
def test_only_declared_alpha_is_transparency(
    tmp_path, stored_pixel, extra_samples, expected_pixel, expected_losses
):
    pixels = np.full((8, 8, len(stored_pixel)), stored_pixel, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=extra_samples)
    photo = read_photo(tmp_path / "a.tif")
    assert tuple(photo.pixels[0, 0]) == expected_pixel
    assert photo.conversion_losses == expected_losses


@pytest.mark.parametrize("stored_pixel", [(244, 212, 212, 51), (200, 40, 40, 51)])
def test_transparent_psd_is_read_with_or_without_white_matte(tmp_path, stored_pixel):
    layers = bytes(8) + b"8BIMMtrn" + bytes(4)
    write_psd(tmp_path / "a.psd", np.full((8, 8, 4), stored_pixel, np.uint8), layers=layers)
    assert tuple(read_photo(tmp_path / "a.psd").pixels[0, 0]) == (200, 40, 40, 51)


def test_cmyk_psd_matches_cmyk_tiff(tmp_path):
    inks = np.full((8, 8, 4), (10, 200, 180, 30), np.uint8)
    write_psd(tmp_path / "a.psd", ~inks, mode=4)
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated")
    assert np.array_equal(read_photo(tmp_path / "a.psd").srgb, read_photo(tmp_path / "a.tif").srgb)


def test_damaged_profile_is_ignored_with_notice(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RED_PATCH, iccprofile=P3_PROFILE[:300])
    photo = read_photo(tmp_path / "a.tif")
    assert photo.profile is None
    assert "ICC profile that is damaged" in photo.notice


@pytest.mark.parametrize(
    ("code_points", "cause"), [((10, 13), "primaries, CICP code 10"), ((1, 9), "CICP code 9")]
)
def test_unknown_code_points_are_refused_by_name(tmp_path, code_points, cause):
    write_png(tmp_path / "a.png", RED_PATCH, 1, cICP=bytes([*code_points, 0, 1]))
    with pytest.raises(FileFormatError, match=cause):
        read_photo(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("pixels", "tag_values", "cause"),
    [
        (RED_PATCH.astype(np.int16), {}, "type int16"),
        (RED_PATCH.astype(np.float32), {}, "value of white is unknown"),
        (RED_PATCH, {"PhotometricInterpretation": 10}, "ITULAB"),
        (RED_PATCH, {"PhotometricInterpretation": 5}, "inks other than CMYK"),
        (RED_PATCH, {"Compression": 34661}, "compression, JBIG"),
    ],
)
def test_unsupported_tiff_is_refused_by_name(tmp_path, pixels, tag_values, cause):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name, value in tag_values.items():
            tiff.pages.first.tags[name].overwrite(value)
    with pytest.raises(FileFormatError, match=cause):
        read_photo(tmp_path / "a.tif")


def test_dng_with_jpeg_xl_compression_is_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.dng", RED_PATCH, compression=52546)
    with pytest.raises(FileFormatError, match="JPEG XL compression"):
        read_photo(tmp_path / "a.dng")


@pytest.mark.parametrize("suffix", [".avif", ".jxl"])
def test_sequence_gives_its_first_frame(tmp_path, suffix):
    encode = imagecodecs.avif_encode if suffix == ".avif" else imagecodecs.jpegxl_encode
    (tmp_path / f"a{suffix}").write_bytes(encode(np.stack([RED_PATCH, ~RED_PATCH])))
    assert np.array_equal(read_photo(tmp_path / f"a{suffix}").pixels, RED_PATCH)


def test_jpeg_xl_metadata_boxes_are_read(tmp_path):
    exif_block = color_files.create_exif(1)
    boxes = [
        b"Exif" + bytes(4) + exif_block[6:],
        b"brobxml " + imagecodecs.brotli_encode(create_xmp("<dc:rights>Ann</dc:rights>")),
    ]
    content = imagecodecs.jpegxl_encode(RED_PATCH, usecontainer=True)
    content += b"".join(struct.pack(">I", 4 + len(box)) + box for box in boxes)
    (tmp_path / "a.jxl").write_bytes(content)
    photo = read_photo(tmp_path / "a.jxl")
    assert photo.exif == exif_block
    assert b"<dc:rights>Ann<" in photo.xmp
