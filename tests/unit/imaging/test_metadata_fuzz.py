"""Seeded fuzzing of the metadata parsers, through to the writers."""

import contextlib
import io
import random
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

from app.imaging import formats
from app.imaging.losses import find_in_place_losses
from app.imaging.metadata import exif, png, xmp
from app.imaging.metadata.levels import METADATA_LEVELS, MetadataFilter
from app.imaging.metadata.reading import attach_metadata
from app.imaging.metadata.record import MetadataLimitError
from app.imaging.metadata.writing import embed_metadata
from app.imaging.photo import Photo
from tests.support import metadata as support
from tests.support.raw_containers import RAW_CONTAINERS

CASE_COUNT = 60
PHOTO = Photo(np.zeros((24, 32, 3), np.uint8))
ENCODED_IMAGES = [
    (image_format, support.encode_image(image_format=image_format.name))
    for image_format in formats.SAVE_FORMATS
]
TOKENS = [
    b"\xff\xff\xff\xff",
    bytes(4),
    b"\0\0\0\x08",
    b"\x08\0\0\0",
    b"\x0b\0",
    b"\x80\x04",
    b"nan",
    b"&#0;",
    b"<a>",
]
PACKET = support.create_xmp(
    '<dc:rights>Ann</dc:rights><other:a other:b="1"/><rs:Regions area:x="0.5" area:y="0.5"/>'
    '<ext:ImageRegion ext:rbUnit="relative" ext:rbX="0.1" ext:rbRx="0.1"/>'
    '<MP:RegionInfo MPReg:Rectangle="0, 0, 1, 1"/>'
)
RESOURCES = support.create_resource(
    0x404, support.create_iim({55: b"20200102", 60: b"030405", 25: b"keyword", 120: b"\xe9"})
)


def create_exif_block():
    tags = Image.Exif()
    tags.update({Base.Orientation: 6, Base.XResolution: 300, Base.ResolutionUnit: 2})
    tags[IFD.GPSInfo] = {2: (29.0, 33.0, 0.0)}
    tags[IFD.Exif] = {
        IFD.MakerNote: b"Apple iOS\0\0\1MM\0\1\0\x21\0\4\0\0\0\1\0\0\0\1",
        IFD.Interop: {1: "R03"},
        Base.UserComment: b"UNICODE\0\0a",
    }
    return tags.tobytes()


EXIF_BLOCK = create_exif_block()


def create_seed_files():
    png_info = PngImagePlugin.PngInfo()
    png_info.add_itxt("XML:com.adobe.xmp", PACKET.decode(), zip=True)
    png_info.add_text("Comment", "text", zip=True)
    png_info.add_text("Raw profile type 8bim", f"\n8bim\n 9\n{RESOURCES.hex()}\n")
    options = {"exif": EXIF_BLOCK, "xmp": PACKET, "pnginfo": png_info, "dpi": (300, 300)}
    files = {
        f"file{image_format.suffixes[0]}": support.encode_image(None, image_format.name, **options)
        for image_format in formats.SAVE_FORMATS
    }
    gain_map = support.encode_image(xmp=PACKET)
    files["file.jpg"] = support.append_secondary_image(files["file.jpg"], gain_map)
    files["file.psd"] = bytes(30) + struct.pack(">I", len(RESOURCES)) + RESOURCES
    return files | {f"file.{suffix}": content for suffix, content in RAW_CONTAINERS.items()}


def mutate_bytes(generator, content):
    content = bytearray(content)
    for _ in range(generator.randint(1, 4)):
        index = generator.randrange(len(content) + 1)
        if generator.random() < 0.5:
            index %= 300
        token = generator.choice([*TOKENS, *[generator.randbytes(1)] * 6, bytes([index % 19])])
        replaced_size = generator.choice([len(token)] * 8 + [0, len(content)])
        content[index : index + replaced_size] = token
    return bytes(content)


def convert_metadata(generator, content, name):
    """Read the metadata of `content`, and write it in a random format, at a random level."""
    path = Path("missing", name)
    with contextlib.suppress(MetadataLimitError):
        photo = attach_metadata(
            PHOTO, io.BytesIO(content), path, formats.get_format_by_suffix(path)
        )
        exif.declares_adobe_rgb(photo.exif)
        image_format, encoded_image = generator.choice(ENCODED_IMAGES)
        metadata_filter = MetadataFilter(generator.choice(METADATA_LEVELS))
        parts = embed_metadata(encoded_image, (32, 24), photo, image_format, metadata_filter, None)
        assert sum(map(len, parts)) < len(encoded_image) + 4 * len(content) + 4096
        assert not xmp.parse_xmp(photo.xmp).is_damaged


@pytest.mark.parametrize(
    ("marker", "prefix", "payload"),
    [
        (0xE1, b"Exif\0\0", EXIF_BLOCK[6:]),
        (0xE1, support.XMP_PREFIX, PACKET),
        (0xED, b"Photoshop 3.0\0", RESOURCES),
    ],
    ids=["exif", "xmp", "iptc"],
)
def test_mutated_block_raises_no_exception(marker, prefix, payload):
    generator = random.Random(marker + len(prefix))
    image = support.encode_image(exif=EXIF_BLOCK)
    for _ in range(5 * CASE_COUNT):
        segment = support.create_segment(marker, prefix + mutate_bytes(generator, payload))
        convert_metadata(generator, support.insert_segments(image, segment), "file.jpg")


SEED_FILES = create_seed_files()


@pytest.mark.parametrize("name", SEED_FILES)
def test_mutated_container_raises_no_exception(tmp_path, name):
    generator = random.Random(name)
    for _ in range(CASE_COUNT):
        content = mutate_bytes(generator, SEED_FILES[name])
        convert_metadata(generator, content, name)
        (tmp_path / name).write_bytes(content)
        assert all(find_in_place_losses(tmp_path / name))


def test_overlapping_exif_values_take_bounded_memory():
    entries = b"".join(struct.pack("<HHII", tag, 7, 48_000, 8) for tag in range(1000, 5000))
    block = b"II*\0" + struct.pack("<IH", 8, 4000) + entries + struct.pack("<I", 8)
    tracemalloc.start()
    try:
        tags = exif.parse_exif(block)
        peak_size = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tags.main
    assert peak_size < 10 * len(block)


def test_xmp_entities_are_not_expanded():
    packet = xmp.parse_xmp(b'<!DOCTYPE a [<!ENTITY e "x">]>' + PACKET.replace(b"Ann", b"&e;"))
    assert packet.is_damaged
    assert not packet.fields


def test_png_text_is_decompressed_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(png, "MAX_TEXT_SIZE", 2**20)
    png_info = PngImagePlugin.PngInfo()
    for _ in range(3):
        png_info.add(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(2**19)))
    with pytest.raises(MetadataLimitError, match="exceeds 1 MB"):
        png.read_metadata(io.BytesIO(support.encode_image(None, "PNG", pnginfo=png_info)))
