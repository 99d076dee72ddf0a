"""The metadata chunks of WebP files."""

import io
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

from app.imaging.extras import Block
from app.imaging.metadata.record import FileMetadata

CONTENT_CREDENTIALS_KIND = b"C2PA"

_FILE_HEADER_SIZE = 12
_CHUNK_HEADER = struct.Struct("<4sI")
_IMAGE_KINDS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP")
_FEATURE_FLAGS = {b"ICCP": 0x20, b"ALPH": 0x10, b"EXIF": 0x08, b"XMP ": 0x04}


def iterate_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield the type and the size of each complete chunk, with `file` at the chunk's payload."""
    file_size = file.seek(0, os.SEEK_END)
    offset = _FILE_HEADER_SIZE
    while offset + _CHUNK_HEADER.size <= file_size:
        file.seek(offset)
        kind, size = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
        offset += _CHUNK_HEADER.size + size
        if offset > file_size or not kind.strip().isalnum():
            return
        yield kind, size
        offset += size % 2


def read_metadata(file: BinaryIO) -> FileMetadata:
    """Return the metadata of a WebP file."""
    metadata = FileMetadata()
    for kind, size in iterate_chunks(file):
        if kind == b"EXIF":
            metadata.exif = file.read(size)
        elif kind == b"XMP ":
            metadata.xmp_packets.append(file.read(size))
        elif kind not in (*_IMAGE_KINDS, CONTENT_CREDENTIALS_KIND):
            metadata.blocks.append(Block(kind, file.read(size)))
    return metadata


def embed_metadata(content: bytes, metadata: FileMetadata, width: int, height: int) -> list[bytes]:
    """Return the parts of a file that has the encoder's lossy `content` and `metadata`."""
    file = io.BytesIO(content)
    chunks = [
        Block(kind, file.read(size)) for kind, size in iterate_chunks(file) if kind != b"VP8X"
    ]
    if metadata.exif:
        chunks.append(Block(b"EXIF", metadata.exif))
    chunks += [Block(b"XMP ", packet) for packet in metadata.xmp_packets]
    chunks += metadata.blocks
    flags = sum(_FEATURE_FLAGS.get(kind, 0) for kind in {chunk.kind for chunk in chunks})
    canvas_size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    chunks.insert(0, Block(b"VP8X", flags.to_bytes(4, "little") + canvas_size))
    parts = [b"WEBP"]
    for kind, payload in chunks:
        parts += [_CHUNK_HEADER.pack(kind, len(payload)), payload, bytes(len(payload) % 2)]
    return [_CHUNK_HEADER.pack(b"RIFF", sum(map(len, parts))), *parts]
