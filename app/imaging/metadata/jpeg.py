"""The metadata segments of JPEG files."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from app.imaging.extras import Block
from app.imaging.metadata.record import FileMetadata

START_OF_IMAGE = b"\xff\xd8"
APP0 = b"\xe0"
APP1 = b"\xe1"
APP2 = b"\xe2"
APP11 = b"\xeb"
APP13 = b"\xed"
APP14 = b"\xee"
COMMENT = b"\xfe"
JFIF_PREFIX = b"JFIF\0"
EXIF_PREFIX = b"Exif\0\0"
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
MPF_PREFIX = b"MPF\0"
ISO_GAIN_MAP_PREFIX = b"urn:iso:std:iso:ts:21496:-1\0"
JUMBF_PREFIX = b"JP"
MAX_PAYLOAD_SIZE = 0xFFFF - 2
MAX_EXIF_SIZE = MAX_PAYLOAD_SIZE - len(EXIF_PREFIX)
MAX_XMP_SIZE = MAX_PAYLOAD_SIZE - len(XMP_PREFIX)
MAX_SEGMENT_COUNT = 100_000

_EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_EXTENDED_XMP_HEADER = struct.Struct(">32sII")  # digest, total size, offset of the part
_PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
_JFIF_HEADER = struct.Struct(">7xBH2x")  # unit, horizontal density; the thumbnail's size follows
_MM_PER_JFIF_UNIT = {1: 25.4, 2: 10}
_END_OF_IMAGE = b"\xd9"
_START_OF_SCAN = b"\xda"
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_EMBEDDED_IMAGE = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0\xe1\xee\xfe]")
_MARKER_SEARCH_SIZE = 256
# These describe the encoded data, hold previews, or sign the unedited image.
_STALE_SEGMENTS = (
    (APP0, b"JFXX\0"),
    (APP0, b"AMPF"),
    (APP2, b"ICC_PROFILE\0"),
    (APP2, b"FPXR\0"),
    (APP2, MPF_PREFIX),
    (APP2, ISO_GAIN_MAP_PREFIX),
    (APP11, JUMBF_PREFIX),
    (APP14, b"Adobe"),
)


def iterate_segments(file: BinaryIO, start_offset: int = 0) -> Iterator[tuple[int, Block]]:
    """Yield the payload offset and the content of each APPn and COM segment before the scan."""
    offset = start_offset + len(START_OF_IMAGE)
    for _ in range(MAX_SEGMENT_COUNT):
        file.seek(offset)
        # Decoders skip padding between segments.
        window = file.read(_MARKER_SEARCH_SIZE)
        match = _MARKER.search(window)
        if match is None:
            if len(window) < _MARKER_SEARCH_SIZE:
                return
            offset += len(window) - 1
            continue
        kind = match[0][1:]
        if kind in (_START_OF_SCAN, _END_OF_IMAGE):
            return
        file.seek(offset + match.end())
        payload_size = max(0, int.from_bytes(file.read(2)) - 2)
        offset += match.end() + 2
        if kind >= APP0:
            yield offset, Block(kind, file.read(payload_size))
        offset += payload_size


def find_image_end(content: bytes, start_offset: int = 0) -> int:
    """Return the offset after the JPEG stream at `start_offset`, or the size if it has no end."""
    offset = start_offset
    while match := _MARKER.search(content, offset):
        offset = match.end()
        if match[0][1:] == _END_OF_IMAGE:
            return offset
        offset += int.from_bytes(content[offset : offset + 2])
    return len(content)


def erase_embedded_images(data: bytes) -> bytes:
    """Return `data` with every JPEG stream in it zeroed, so that offsets into it stay valid."""
    parts = []
    offset = 0
    while match := _EMBEDDED_IMAGE.search(data, offset):
        parts.append(data[offset : match.start()])
        offset = find_image_end(data, match.start())
        parts.append(bytes(offset - match.start()))
    return b"".join([*parts, data[offset:]])


def read_metadata(file: BinaryIO, start_offset: int = 0) -> FileMetadata:
    """Return the metadata of the JPEG stream at `start_offset`."""
    metadata = FileMetadata()
    extended_xmp_parts: defaultdict[bytes, dict[int, bytes]] = defaultdict(dict)
    resource_parts = []
    preview_kind = None
    for _, segment in iterate_segments(file, start_offset):
        kind, payload = segment
        if kind == APP1 and payload.startswith(EXIF_PREFIX[:-1]):
            metadata.exif = metadata.exif or payload[len(EXIF_PREFIX) :]
        elif kind == APP1 and payload.startswith(XMP_PREFIX):
            metadata.xmp_packets.insert(0, payload.removeprefix(XMP_PREFIX))
        elif kind == APP1 and payload.startswith(_EXTENDED_XMP_PREFIX):
            part = payload.removeprefix(_EXTENDED_XMP_PREFIX)
            if len(part) > _EXTENDED_XMP_HEADER.size:
                digest, _, part_offset = _EXTENDED_XMP_HEADER.unpack_from(part)
                extended_xmp_parts[digest][part_offset] = part[_EXTENDED_XMP_HEADER.size :]
        elif kind == APP13 and payload.startswith(_PHOTOSHOP_PREFIX):
            resource_parts.append(payload.removeprefix(_PHOTOSHOP_PREFIX))
        elif kind == APP0 and payload.startswith(JFIF_PREFIX):
            if len(payload) >= _JFIF_HEADER.size:
                unit, density = _JFIF_HEADER.unpack_from(payload)
                if unit in _MM_PER_JFIF_UNIT and density:
                    metadata.pixels_per_mm = density / _MM_PER_JFIF_UNIT[unit]
                metadata.blocks.append(Block(kind, payload[: _JFIF_HEADER.size] + bytes(2)))
        elif any(kind == stale and payload.startswith(prefix) for stale, prefix in _STALE_SEGMENTS):
            continue
        elif _EMBEDDED_IMAGE.search(payload) or kind == preview_kind:
            # A preview that fills its segment continues in the next one.
            preview_kind = kind if len(payload) > MAX_PAYLOAD_SIZE // 2 else None
        else:
            metadata.blocks.append(segment)
    metadata.xmp_packets[:0] = [
        b"".join(part for _, part in sorted(parts.items())) for parts in extended_xmp_parts.values()
    ]
    metadata.resources = b"".join(resource_parts)
    return metadata


def compute_extended_xmp_digest(packet: bytes) -> str:
    """Return the identifier by which a standard XMP packet refers to its extended `packet`."""
    return hashlib.md5(packet, usedforsecurity=False).hexdigest().upper()


def create_segments(metadata: FileMetadata) -> list[Block]:
    """Return the segments for `metadata`, whose second XMP packet, if any, is the extended one."""
    segments = []
    if metadata.exif:
        segments.append(Block(APP1, EXIF_PREFIX + metadata.exif))
    segments += [Block(APP1, XMP_PREFIX + packet) for packet in metadata.xmp_packets[:1]]
    for packet in metadata.xmp_packets[1:]:
        digest = compute_extended_xmp_digest(packet).encode()
        part_size = MAX_PAYLOAD_SIZE - len(_EXTENDED_XMP_PREFIX) - _EXTENDED_XMP_HEADER.size
        for offset in range(0, len(packet), part_size):
            header = _EXTENDED_XMP_PREFIX + _EXTENDED_XMP_HEADER.pack(digest, len(packet), offset)
            segments.append(Block(APP1, header + packet[offset : offset + part_size]))
    resource_part_size = MAX_PAYLOAD_SIZE - len(_PHOTOSHOP_PREFIX)
    for offset in range(0, len(metadata.resources), resource_part_size):
        part = metadata.resources[offset : offset + resource_part_size]
        segments.append(Block(APP13, _PHOTOSHOP_PREFIX + part))
    return segments + metadata.blocks


def serialize_segments(segments: Iterable[Block]) -> bytes:
    """Return the segments with their markers and lengths."""
    return b"".join(
        b"\xff" + kind + (len(payload) + 2).to_bytes(2) + payload for kind, payload in segments
    )


def create_jfif_segment(pixels_per_mm: float) -> Block:
    """Return a JFIF header that declares the print resolution."""
    density = min(max(1, round(pixels_per_mm * _MM_PER_JFIF_UNIT[1])), 0xFFFF)
    return Block(APP0, JFIF_PREFIX + struct.pack(">BBBHH2x", 1, 1, 1, density, density))


def split_encoded_image(content: bytes, segments: list[Block]) -> tuple[bytes, memoryview]:
    """Return the start of a JPEG file with `segments` inserted, and the rest of `content`.

    Args:
        content: The output of an encoder. Its JFIF header, if any, is dropped.
        segments: The segments to insert. APP0 comes first, as JFIF requires.
    """
    offset = len(START_OF_IMAGE)
    if content.startswith(b"\xff" + APP0, offset):
        offset += 2 + int.from_bytes(content[offset + 2 : offset + 4])
    segments = sorted(segments, key=lambda segment: segment.kind != APP0)
    return START_OF_IMAGE + serialize_segments(segments), memoryview(content)[offset:]
