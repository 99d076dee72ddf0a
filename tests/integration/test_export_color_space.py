"""The conversion of exports to sRGB. Pillow's color management is the reference."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

import facedial
from app.imaging.color import get_builtin_profile, read_adobe_rgb_profile
from app.imaging.decoding import read_photo
from app.imaging.encoding import ExportOptions, write_photo
from app.imaging.photo import Photo

COLOR = (200, 120, 60)
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
    b'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    b'xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:ColorSpace="65535"/></rdf:RDF></x:xmpmeta>'
)


def compute_srgb_color(image, profile):
    converted = ImageCms.profileToProfile(
        image,
        io.BytesIO(profile),
        ImageCms.createProfile("sRGB"),
        ImageCms.Intent.RELATIVE_COLORIMETRIC,
        "RGB",
    )
    return converted.getpixel((0, 0))


@pytest.mark.parametrize(
    ("options", "is_converted"),
    [
        ([], False),
        (["--size=32"], True),
        (["--size=32", "--color-space=source"], False),
        (["--color-space=sRGB", "--metadata=all"], True),
    ],
)
def test_cli_converts_pixels_profile_and_tags(run_cli, tmp_path, options, is_converted):
    image = Image.new("RGB", (64, 48), COLOR)
    profile = read_adobe_rgb_profile()
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF}
    image.save(tmp_path / "in.jpg", icc_profile=profile, exif=exif, xmp=XMP, quality=100)
    result = run_cli("export", tmp_path / "in.jpg", "-o", tmp_path / "out.jpg", *options)
    assert result.exit_code == 0
    with Image.open(tmp_path / "out.jpg") as output:
        expected_color = compute_srgb_color(image, profile) if is_converted else COLOR
        assert output.getpixel((5, 5)) == pytest.approx(expected_color, abs=3)
        expected_profile = get_builtin_profile("srgb") if is_converted else profile
        assert output.info["icc_profile"] == expected_profile
        tags = output.getexif().get_ifd(ExifTags.IFD.Exif)
        assert tags[ExifTags.Base.ColorSpace] == (1 if is_converted else 0xFFFF)
        assert (b"65535" in output.info.get("xmp", b"")) is not is_converted


def test_conversion_keeps_depth_and_alpha(tmp_path):
    profile = get_builtin_profile("p3")
    pixels = np.full((8, 8, 4), 257 * np.array([*COLOR, 100]), np.uint16)
    write_photo(Photo(pixels, profile), tmp_path / "out.png", ExportOptions(size=4))
    output = read_photo(tmp_path / "out.png")
    expected_color = compute_srgb_color(Image.new("RGB", (1, 1), COLOR), profile)
    assert output.pixels[0, 0] / 257 == pytest.approx([*expected_color, 100], abs=1)
    assert output.non_srgb_profile is None


def test_cmyk_becomes_rgb(tmp_path):
    Image.new("CMYK", (16, 16), (20, 120, 200, 0)).save(tmp_path / "in.jpg")
    photo = read_photo(tmp_path / "in.jpg")
    write_photo(photo, tmp_path / "out.jpg", ExportOptions(color_space="srgb"))
    with Image.open(tmp_path / "out.jpg") as output:
        assert output.mode == "RGB"
        assert output.getpixel((0, 0)) == pytest.approx(photo.pixels[0, 0].tolist(), abs=3)


@pytest.mark.slow
def test_python_converts_a_copy_but_not_its_input(collins_image, tmp_path):
    path = tmp_path / "in.jpg"
    collins_image.save(path, icc_profile=get_builtin_profile("p3"))
    with pytest.raises(facedial.FacedialError, match="color space is 'p3'"):
        facedial.edit(path, color_space="p3")
    facedial.edit(path, tmp_path / "out.jpg", color_space="srgb")
    assert read_photo(tmp_path / "out.jpg").non_srgb_profile is None
    facedial.edit(path, path, by={"smile": -20}, size=256, overwrite=True)
    assert read_photo(path).profile == get_builtin_profile("p3")
