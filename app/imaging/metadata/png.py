"""The metadata chunks of PNG files."""

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from app.imaging.extras import Block
from app.imaging.metadata import iptc, jpeg
from app.imaging.metadata.record import FileMetadata, MetadataLimitError

TEXT_KINDS = (b"tEXt", b"zTXt", b"iTXt")
LAYER_KINDS = frozenset({b"mkBF", b"mkBS", b"mkBT", b"mkTS"})  # Adobe Fireworks
GAIN_MAP_KINDS = frozenset({b"gmAP", b"gdAT"})
CONTENT_CREDENTIALS_KIND = b"caBX"
CRC_SIZE = 4
MAX_TEXT_SIZE = 64 * 2**20  # of all texts of a file, after decompression

_SIGNATURE_SIZE = 8
_CHUNK_HEADER = struct.Struct(">I4s")
_IHDR_END_OFFSET = 33
_RESOLUTION = struct.Struct(">IIB")
_METER_UNIT = 1
_XMP_KEYWORD = "XML:com.adobe.xmp"
_RAW_PROFILE_PREFIX = "Raw profile type "
# These describe the encoded data, hold other images, or sign the unedited image.
_STALE_KINDS = LAYER_KINDS | GAIN_MAP_KINDS | {
    b"tRNS", b"cHRM", b"gAMA", b"iCCP", b"sBIT", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"bKGD",
    b"hIST", b"sPLT", b"acTL", b"fcTL", b"fdAT", b"iDOT", b"prVW", b"dSIG",
    CONTENT_CREDENTIALS_KIND,
}  # fmt: skip


def iterate_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield the type and the size of each complete chunk, with `file` at the chunk's payload."""
    file_size = file.seek(0, os.SEEK_END)
    offset = _SIGNATURE_SIZE
    kind = b""
    while kind != b"IEND" and offset + _CHUNK_HEADER.size <= file_size:
        file.seek(offset)
        size, kind = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
        offset += _CHUNK_HEADER.size + size + CRC_SIZE
        if offset > file_size or not kind.isalpha():
            return
        yield kind, size


def read_metadata(file: BinaryIO) -> FileMetadata:
    """Return the metadata of a PNG file, from before and after its image data."""
    metadata = FileMetadata()
    remaining_text_size = MAX_TEXT_SIZE
    for kind, size in iterate_chunks(file):
        if kind[:1].isupper() or kind in _STALE_KINDS:
            continue
        chunk = Block(kind, file.read(size))
        if kind in (b"eXIf", b"exIf"):
            metadata.exif = chunk.payload
            continue
        if kind == b"pHYs" and size == _RESOLUTION.size:
            density, _, unit = _RESOLUTION.unpack(chunk.payload)
            if unit == _METER_UNIT and density:
                metadata.pixels_per_mm = _convert_density(density)
        elif kind in TEXT_KINDS:
            keyword, text = decode_text(chunk, remaining_text_size)
            remaining_text_size -= len(text)
            if remaining_text_size <= 0:
                raise MetadataLimitError(f"its text exceeds {MAX_TEXT_SIZE // 2**20} MB")
            if keyword == _XMP_KEYWORD:
                metadata.xmp_packets.append(text)
                continue
            if keyword.startswith(_RAW_PROFILE_PREFIX) and _read_raw_profile(text, metadata):
                continue
        metadata.blocks.append(chunk)
    return metadata


def decode_keyword(chunk: Block) -> str:
    """Return the keyword of a text chunk."""
    return chunk.payload.partition(b"\0")[0].decode("latin-1")


def decode_text(chunk: Block, max_size: int = MAX_TEXT_SIZE) -> tuple[str, bytes]:
    """Return the keyword of a text chunk, and its text, decompressed to at most `max_size`."""
    text = chunk.payload.partition(b"\0")[2]
    is_compressed = chunk.kind == b"zTXt"
    if chunk.kind == b"iTXt":
        is_compressed = text.startswith(b"\1")
        text = text[2:].split(b"\0", 2)[-1]  # A language and a translated keyword precede it.
    elif is_compressed:
        text = text[1:]
    if is_compressed:
        try:
            text = zlib.decompressobj().decompress(text, max_size)
        except zlib.error:
            text = b""
    return decode_keyword(chunk), text


def create_text_chunk(keyword: str, text: bytes) -> Block:
    """Return an uncompressed chunk of UTF-8 `text`."""
    return Block(b"iTXt", keyword.encode("latin-1") + bytes(5) + text)


def embed_metadata(content: bytes, metadata: FileMetadata) -> list[bytes | memoryview]:
    """Return the parts of a file that has the encoder's `content` and `metadata`."""
    chunks = [create_text_chunk(_XMP_KEYWORD, packet) for packet in metadata.xmp_packets]
    if metadata.exif:
        chunks.append(Block(b"eXIf", metadata.exif))
    if metadata.resources:
        profile = f"\n8bim\n{len(metadata.resources):8}\n{metadata.resources.hex('\n', -36)}\n"
        chunks.append(Block(b"tEXt", f"{_RAW_PROFILE_PREFIX}8bim\0{profile}".encode()))
    chunks += metadata.blocks
    parts: list[bytes | memoryview] = [content[:_IHDR_END_OFFSET]]
    for kind, payload in chunks:
        checksum = zlib.crc32(kind + payload).to_bytes(CRC_SIZE)
        parts.append(_CHUNK_HEADER.pack(len(payload), kind) + payload + checksum)
    # A chunk of `metadata` replaces the encoder's chunk of the same type.
    replaced_kinds = {chunk.kind for chunk in chunks}
    offset = _IHDR_END_OFFSET
    while (header := _CHUNK_HEADER.unpack_from(content, offset))[1] != b"IDAT":
        end_offset = offset + _CHUNK_HEADER.size + header[0] + CRC_SIZE
        if header[1] not in replaced_kinds:
            parts.append(content[offset:end_offset])
        offset = end_offset
    return [*parts, memoryview(content)[offset:]]


def _convert_density(pixels_per_meter: int) -> float:
    """Return pixels per mm, at a whole number per inch if the stored value is rounded from one."""
    snapped = round(pixels_per_meter * 0.0254) / 0.0254
    return (snapped if abs(snapped - pixels_per_meter) < 1 else pixels_per_meter) / 1000


def _read_raw_profile(text: bytes, metadata: FileMetadata) -> bool:
    """Store one of ImageMagick's hexadecimal profiles, and return whether its type is known."""
    with contextlib.suppress(ValueError):
        name, _, digits = text.lstrip().split(b"\n", 2)  # The second line is the size.
        profile_type = name.lower().removesuffix(b" profile")
        data = bytes.fromhex(digits.decode())
        if data.startswith(jpeg.XMP_PREFIX) or profile_type == b"xmp":
            metadata.xmp_packets.insert(0, data.removeprefix(jpeg.XMP_PREFIX))
        elif profile_type in (b"exif", b"app1"):
            metadata.exif = metadata.exif or data
        elif profile_type in (b"iptc", b"8bim"):
            metadata.resources += iptc.convert_to_resources(data)
        else:
            return False
        return True
    return False
