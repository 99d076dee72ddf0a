"""The metadata of camera RAW files, of which LibRaw reports only a few values."""

import io
import os
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from PIL.ExifTags import Base
from PIL.TiffTags import ASCII

from app.imaging.metadata import exif, jpeg, tiff
from app.imaging.metadata.exif import ExifTags
from app.imaging.metadata.ifd import DirectoryReader, Entry
from app.imaging.metadata.record import FileMetadata

if TYPE_CHECKING:
    from rawpy import RawPy

_MAX_SHORT = 0xFFFF
_MAX_REAL = 2**31
_MAX_RECORD_COUNT = 1000
_MAX_RECORD_SIZE = 16 * 2**20
# The other tags of a RAW file's main IFD describe the sensor data.
_MAIN_TAGS = exif.CATALOG_TAGS - exif.RESOLUTION_TAGS | {Base.Orientation, Base.CameraSerialNumber}
_EMBEDDED_METADATA_TAGS = {Base.XMLPacket, Base.IPTCNAA, Base.ImageResources}
_RW2_PREVIEW_TAG = 0x2E
_READ_TAGS = _MAIN_TAGS | exif.CAPTURE_TAGS | _EMBEDDED_METADATA_TAGS | {_RW2_PREVIEW_TAG}
_RAF_PREVIEW_POINTER_OFFSET = 84
_CR3_METADATA_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_CR3_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_CRW_PATH = (0x300A, 0x2807, 0x080A)  # ImageProps, CameraObject, make and model


def create_exif_from_raw(raw: RawPy) -> bytes | None:
    """Return an EXIF block of the capture data that LibRaw reports."""
    capture = raw.other
    tags = ExifTags()
    for tag, value in (
        (Base.ExposureTime, capture.shutter_speed),
        (Base.FNumber, capture.aperture),
        (Base.FocalLength, capture.focal_length),
    ):
        if 0 < value < _MAX_REAL:
            tags.capture[tag] = Entry.from_real(value)
    if capture.iso_speed >= 1:
        iso_speed = round(min(capture.iso_speed, _MAX_SHORT))
        tags.capture[Base.ISOSpeedRatings] = Entry.from_integer(iso_speed)
    if capture.timestamp and capture.timestamp.year > 1970:  # LibRaw reports no date as the epoch.
        timestamp = f"{capture.timestamp:%Y:%m:%d %H:%M:%S}"
        tags.capture[Base.DateTimeOriginal] = Entry.from_text(timestamp)
    if raw.lens.model:
        tags.capture[Base.LensModel] = Entry.from_text(raw.lens.model)
    if capture.artist:
        tags.main[Base.Artist] = Entry.from_text(capture.artist)
    return exif.serialize_exif(tags)


def read_metadata(file: BinaryIO, libraw_exif: bytes | None) -> FileMetadata:
    """Return the metadata of a RAW file, with `libraw_exif` for the tags that it lacks."""
    file.seek(0)
    header = file.read(_RAF_PREVIEW_POINTER_OFFSET + 4)
    if header.startswith(b"FUJIFILM"):
        metadata = jpeg.read_metadata(file, int.from_bytes(header[_RAF_PREVIEW_POINTER_OFFSET:]))
        tags = exif.parse_exif(metadata.exif)
        metadata = FileMetadata(xmp_packets=metadata.xmp_packets, resources=metadata.resources)
    else:
        tags = _read_tags(file, header)
        metadata = tiff.extract_embedded_metadata(tags)
    # TIFF/EP has capture tags in the main IFD.
    tags.capture = exif.select_tags(tags.main, exif.CAPTURE_TAGS) | tags.capture
    tags.main = exif.select_tags(tags.main, _MAIN_TAGS)
    tags.add_missing_tags(exif.parse_exif(libraw_exif))
    # The camera's color space setting does not apply to the developed image.
    tags.capture[Base.ColorSpace] = Entry.from_integer(exif.SRGB_COLOR_SPACE)
    tags.interop = {}
    metadata.exif = exif.serialize_exif(tags)
    return metadata


def _read_tags(file: BinaryIO, header: bytes) -> ExifTags:
    if header[4:8] == b"ftyp":
        return _read_cr3_tags(file)
    if header[6:14] == b"HEAPCCDR":
        return _read_crw_tags(file, header)
    if header.startswith(b"\0MRM"):
        return _read_mrw_tags(file)
    tags = exif.read_tags(DirectoryReader(file), _UnreadTags())
    preview = tags.main.get(_RW2_PREVIEW_TAG)
    if preview and preview.data.startswith(jpeg.START_OF_IMAGE):
        preview_metadata = jpeg.read_metadata(io.BytesIO(preview.data))
        tags.add_missing_tags(exif.parse_exif(preview_metadata.exif))
    return tags


class _UnreadTags:
    """The set of main IFD tags whose values, which can be megabytes, are not needed."""

    def __contains__(self, tag: object) -> bool:
        return tag not in _READ_TAGS


def _read_cr3_tags(file: BinaryIO) -> ExifTags:
    """Read Canon's ISO base media file, which stores each IFD as a TIFF structure of its own."""
    tags = ExifTags()
    directories = {b"CMT1": tags.main, b"CMT2": tags.capture, b"CMT4": tags.gps}
    pending_ranges = [(0, file.seek(0, os.SEEK_END))]
    for _ in range(3):  # The nesting is moov, uuid, CMTn.
        boxes = [box for box_range in pending_ranges for box in _iterate_boxes(file, *box_range)]
        pending_ranges = []
        for kind, start_offset, end_offset in boxes[:_MAX_RECORD_COUNT]:
            if kind in (b"moov", _CR3_METADATA_UUID):
                pending_ranges.append((start_offset, end_offset))
            elif kind == _CR3_XMP_UUID:
                tags.main[Base.XMLPacket] = Entry(
                    ASCII, _read_range(file, start_offset, end_offset)
                )
            elif kind in directories:
                block = _read_range(file, start_offset, end_offset)
                directories[kind].update(exif.parse_exif(block).main)
    return tags


def _iterate_boxes(
    file: BinaryIO, offset: int, end_offset: int
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type or UUID of each box in a range, and the range of its payload."""
    for _ in range(_MAX_RECORD_COUNT):
        header = _read_range(file, offset, min(offset + 32, end_offset))
        size = int.from_bytes(header[:4])
        kind = header[4:8]
        header_size = 8
        if size == 1:
            size = int.from_bytes(header[8:16])
            header_size = 16
        if kind == b"uuid":
            kind = header[header_size : header_size + 16]
            header_size += 16
        if not header_size <= size <= end_offset - offset:
            return
        yield kind, offset + header_size, offset + size
        offset += size


def _read_mrw_tags(file: BinaryIO) -> ExifTags:
    """Read Minolta's blocks, of which one is a TIFF structure."""
    offset = 8
    for _ in range(_MAX_RECORD_COUNT):
        header = _read_range(file, offset, offset + 8)
        end_offset = offset + 8 + int.from_bytes(header[4:])
        if header.startswith(b"\0TTW"):
            return exif.parse_exif(_read_range(file, offset + 8, end_offset))
        offset = end_offset
    return ExifTags()


def _read_crw_tags(file: BinaryIO, header: bytes) -> ExifTags:
    """Read the make and the model from Canon's CIFF heaps. LibRaw reports the rest."""
    tags = ExifTags()
    offset = int.from_bytes(header[2:6], "little")
    end_offset = file.seek(0, os.SEEK_END)
    for expected_tag in _CRW_PATH:
        table_offset = offset + int.from_bytes(
            _read_range(file, end_offset - 4, end_offset), "little"
        )
        table = _read_range(file, table_offset + 2, min(end_offset - 4, table_offset + 2**16))
        records = struct.iter_unpack("<HII", table[: len(table) // 10 * 10])
        ranges = {tag: (offset + start, offset + start + size) for tag, size, start in records}
        if expected_tag not in ranges:
            return tags
        offset, end_offset = ranges[expected_tag]
    texts = _read_range(file, offset, end_offset).split(b"\0", 2)
    for tag, text in zip((Base.Make, Base.Model), texts, strict=False):
        tags.main[tag] = Entry(ASCII, text + b"\0")
    return tags


def _read_range(file: BinaryIO, start_offset: int, end_offset: int) -> bytes:
    if start_offset < 0 or not 0 < end_offset - start_offset <= _MAX_RECORD_SIZE:
        return b""
    file.seek(start_offset)
    return file.read(end_offset - start_offset)
