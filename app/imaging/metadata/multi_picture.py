"""The further images of a JPEG file (CIPA DC-007), of which one can be an HDR gain map."""

import io
import os
import struct
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, SubElement

from PIL.ExifTags import IFD
from PIL.TiffTags import LONG, UNDEFINED

from app.imaging.extras import Block
from app.imaging.metadata import exif, ifd, jpeg
from app.imaging.metadata.ifd import DirectoryReader, DirectoryWriter, Entry
from app.imaging.metadata.xmp import NAMESPACES, XmpPacket

MAX_IMAGE_COUNT = 16

_VERSION_TAG = 0xB000
_IMAGE_COUNT_TAG = 0xB001
_IMAGE_LIST_TAG = 0xB002
_IMAGE_RECORD = "III4x"  # attributes, size, offset from the index's TIFF header
_IMAGE_RECORD_SIZE = 16
_PRIMARY_IMAGE_TYPE = 0x030000
_PREVIEW_TYPE_CLASS = 0x01
_APPLE_NOTE_HEADER = b"Apple iOS\0\0\1MM"
_APPLE_HEADROOM_TAGS = (33, 48)
_ADOBE_GAIN_MAP_URI = NAMESPACES["hdrgm"].encode()
_GAIN_MAP_SIGNATURES = (jpeg.ISO_GAIN_MAP_PREFIX, _ADOBE_GAIN_MAP_URI, b"2020:aux:hdrgainmap")


class SecondaryImage(NamedTuple):
    """The position and the role of a JPEG stream after the primary image."""

    offset: int
    size: int
    is_preview: bool
    is_gain_map: bool


def find_secondary_images(file: BinaryIO) -> list[SecondaryImage]:
    """Return up to `MAX_IMAGE_COUNT` images that the file's index lists and the file contains."""
    file_size = file.seek(0, os.SEEK_END)
    indexes = (
        (offset + len(jpeg.MPF_PREFIX), payload.removeprefix(jpeg.MPF_PREFIX))
        for offset, (kind, payload) in jpeg.iterate_segments(file)
        if kind == jpeg.APP2 and payload.startswith(jpeg.MPF_PREFIX)
    )
    index_offset, index = next(indexes, (0, b""))
    reader = DirectoryReader(io.BytesIO(index))
    records = reader.read_directory(reader.first_offset).get(_IMAGE_LIST_TAG, Entry(UNDEFINED, b""))
    record_count = min(len(records.data) // _IMAGE_RECORD_SIZE, MAX_IMAGE_COUNT + 1)
    data = records.data[_IMAGE_RECORD_SIZE : record_count * _IMAGE_RECORD_SIZE]
    images = []
    for attributes, size, offset in struct.iter_unpack(reader.byte_order + _IMAGE_RECORD, data):
        offset += index_offset
        file.seek(offset)
        if offset + size <= file_size and file.read(2) == jpeg.START_OF_IMAGE:
            is_gain_map = any(
                signature in segment.payload
                for _, segment in jpeg.iterate_segments(file, offset)
                for signature in _GAIN_MAP_SIGNATURES
            )
            is_preview = (attributes >> 16) & 0xFF == _PREVIEW_TYPE_CLASS
            images.append(SecondaryImage(offset, size, is_preview, is_gain_map))
    return images


def read_gain_map_stream(file: BinaryIO) -> bytes | None:
    """Return the JPEG stream of the file's gain map, or None if it has none."""
    for image in find_secondary_images(file):
        if image.is_gain_map:
            file.seek(image.offset)
            return file.read(image.size)
    return None


def declare_gain_map(packet: XmpPacket, gain_map: bytes) -> list[Block]:
    """Declare a gain map in each standard that its JPEG stream `gain_map` follows.

    Returns:
        The segments for the primary image. The XMP fields for it are set in `packet`.
    """
    payloads = [segment.payload for _, segment in jpeg.iterate_segments(io.BytesIO(gain_map))]
    if any(_ADOBE_GAIN_MAP_URI in payload for payload in payloads):
        packet.set_texts("hdrgm:Version", ["1.0"])
        directory = Element("Container:Directory")
        items = SubElement(directory, "rdf:Seq")
        for attributes in (
            {"Item:Semantic": "Primary"},
            {"Item:Semantic": "GainMap", "Item:Length": str(len(gain_map))},
        ):
            item = SubElement(items, "rdf:li", {"rdf:parseType": "Resource"})
            SubElement(item, "Container:Item", attributes | {"Item:Mime": "image/jpeg"})
        packet.fields[directory.tag] = directory
    if any(payload.startswith(jpeg.ISO_GAIN_MAP_PREFIX) for payload in payloads):
        return [Block(jpeg.APP2, jpeg.ISO_GAIN_MAP_PREFIX + bytes(4))]  # version 0
    return []


def keep_apple_headroom(source_tags: exif.ExifTags, tags: exif.ExifTags) -> None:
    """Give `tags`, if it has no maker note, the two values in Apple's that scale its gain map."""
    note = source_tags.capture.get(IFD.MakerNote)
    if note is None or not note.data.startswith(_APPLE_NOTE_HEADER):
        return
    # The note is an IFD whose offsets count from the note's start.
    reader = DirectoryReader(io.BytesIO(b"MM\0*" + note.data[4:]))
    directory = reader.read_directory(len(_APPLE_NOTE_HEADER))
    writer = DirectoryWriter(">", len(_APPLE_NOTE_HEADER), pinned_entry=None)
    writer.write_directory(exif.select_tags(directory, _APPLE_HEADROOM_TAGS))
    tags.capture.setdefault(IFD.MakerNote, Entry(UNDEFINED, _APPLE_NOTE_HEADER + writer.content))


def create_index_segment(head_size: int, tail_size: int, gain_map_size: int) -> bytes:
    """Return the serialized index of a primary image and the gain map that follows it.

    Args:
        head_size: The bytes of the primary image before this segment.
        tail_size: The bytes of the primary image after this segment.
        gain_map_size: The bytes of the gain map.
    """
    segment_size = len(_serialize_index(0, 0, 0))
    primary_size = head_size + segment_size + tail_size
    index_offset = head_size + 4 + len(jpeg.MPF_PREFIX)
    return _serialize_index(primary_size, gain_map_size, primary_size - index_offset)


def _serialize_index(primary_size: int, gain_map_size: int, gain_map_offset: int) -> bytes:
    records = struct.pack(f">{_IMAGE_RECORD}", _PRIMARY_IMAGE_TYPE, primary_size, 0)
    records += struct.pack(f">{_IMAGE_RECORD}", 0, gain_map_size, gain_map_offset)
    writer = DirectoryWriter(">", ifd.HEADER_SIZE, pinned_entry=None)
    pointer = writer.write_directory(
        {
            _VERSION_TAG: Entry(UNDEFINED, b"0100"),
            _IMAGE_COUNT_TAG: Entry.from_integer(2, LONG),
            _IMAGE_LIST_TAG: Entry(UNDEFINED, records),
        }
    )
    payload = jpeg.MPF_PREFIX + ifd.create_header(">", pointer) + writer.content
    return jpeg.serialize_segments([Block(jpeg.APP2, payload)])
