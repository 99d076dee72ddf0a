"""The HDR gain map of an edited JPEG file."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from app.imaging.decoding import read_photo
from app.imaging.encoding import ExportOptions, write_photo
from app.imaging.losses import find_in_place_losses
from tests.support import metadata as support

GAIN_MAP_XMP = support.create_xmp("").replace(
    b"<rdf:Description>",
    b'<rdf:Description hdrgm:Version="1.0" hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2">',
)


def compute_gain(pixels):
    """Return the half-size gain map of a simulated camera: a tone curve and a gradient."""
    levels = np.asarray(Image.fromarray(pixels).convert("L").reduce(2)) / 255
    gradient = np.linspace(0, 20, levels.shape[1])
    return np.rint(220 * levels**2 + gradient).astype(np.uint8)


def write_hdr_file(path, pixels, orientation=1):
    tags = Image.Exif()
    tags[Base.Orientation] = orientation
    packet = support.create_xmp("<dc:rights>Ann</dc:rights>")
    primary = support.encode_image(pixels, quality=98, exif=tags, xmp=packet)
    gain_map = support.encode_image(compute_gain(pixels), quality=98, xmp=GAIN_MAP_XMP)
    path.write_bytes(support.append_secondary_image(primary, gain_map))


def read_gain(path):
    with Image.open(path) as image:
        primary_entry, entry = image._getmp()[0xB002]
    content = path.read_bytes()
    assert primary_entry["Size"] + entry["Size"] == len(content)
    return pyvips.Image.jpegload_buffer(content[-entry["Size"] :]).numpy().astype(float)


@pytest.fixture
def pixels(collins_image):
    return np.asarray(collins_image.resize((256, 192)))


def test_gain_map_follows_the_edit(tmp_path, pixels):
    write_hdr_file(tmp_path / "in.jpg", pixels)
    photo = read_photo(tmp_path / "in.jpg")
    edited_pixels = photo.pixels.copy()
    edited_pixels[20:120, 80:180] = photo.pixels[24:124, 85:185]
    write_photo(replace(photo, pixels=edited_pixels, is_edited=True), tmp_path / "out.jpg")

    expected_gain = compute_gain(edited_pixels)
    error = np.abs(read_gain(tmp_path / "out.jpg") - expected_gain)
    stale_error = np.abs(read_gain(tmp_path / "in.jpg") - expected_gain)
    assert error[10:60, 40:90].mean() < min(2.5, stale_error[10:60, 40:90].mean() / 5)
    assert error[64:].mean() < 1.5
    assert support.read_xmp_values(tmp_path / "out.jpg")["rights"] == "Ann"
    hdr_image = pyvips.Image.uhdrload(tmp_path / "out.jpg")
    assert hdr_image.get("gainmap-max-content-boost") == pytest.approx([4, 4, 4])


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_gain_map_is_rotated_and_resized_with_the_photo(tmp_path, pixels, orientation):
    write_hdr_file(tmp_path / "in.jpg", pixels, orientation)
    options = ExportOptions(size=64, metadata="none")
    assert write_photo(read_photo(tmp_path / "in.jpg"), tmp_path / "out.jpg", options) == ""
    expected_image = Image.fromarray(compute_gain(pixels)).reduce(2)
    expected_image.getexif()[Base.Orientation] = orientation
    expected_gain = np.asarray(ImageOps.exif_transpose(expected_image))
    assert np.abs(read_gain(tmp_path / "out.jpg") - expected_gain).mean() < 4


def test_default_level_keeps_only_the_headroom_of_an_apple_maker_note(tmp_path, pixels):
    header = b"Apple iOS\0\0\1MM"
    entries = struct.pack(">HHHIIHHIII", 2, 17, 2, 8, 44, 33, 10, 1, 52, 0)
    tags = Image.Exif()
    tags[IFD.Exif] = {IFD.MakerNote: header + entries + b"PRIVATE\0" + struct.pack(">ii", 3, 2)}
    gain_map = support.encode_image(xmp=b"urn:com:apple:photo:2020:aux:hdrgainmap")
    path = tmp_path / "in.jpg"
    path.write_bytes(
        support.append_secondary_image(support.encode_image(pixels, exif=tags), gain_map)
    )
    write_photo(read_photo(path), tmp_path / "out.jpg")
    note = support.read_exif_values(tmp_path / "out.jpg")[1][IFD.MakerNote]
    assert note == header + struct.pack(">HHHIIIii", 1, 33, 10, 1, 32, 0, 3, 2)


def test_dropped_gain_map_is_reported(tmp_path, pixels):
    path = tmp_path / "in.jpg"
    write_hdr_file(path, pixels)
    assert find_in_place_losses(path) == ()
    assert "only in a JPEG" in write_photo(read_photo(path), tmp_path / "out.png")

    content = path.read_bytes()
    frame_offset = content.rindex(b"\xff\xc0")
    path.write_bytes(content[: frame_offset + 4] + bytes(6) + content[frame_offset + 10 :])
    assert find_in_place_losses(path) == ("the HDR gain map",)
    assert "is damaged" in write_photo(read_photo(path), tmp_path / "out.jpg")
