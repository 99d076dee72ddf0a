"""PNG, decoded by libvips, with the color space that its chunks declare."""

import copy
import os
import struct
from typing import BinaryIO

import numpy as np

from app.imaging import colorimetry, libvips
from app.imaging.decoders.stored_image import CodePoints, StoredImage
from app.imaging.decoders.vips_header import create_stored_image, open_with_loader

_SIGNATURE_SIZE = 8
_CRC_SIZE = 4
_COLOR_CHUNK_SIZES = {b"cICP": 4, b"sRGB": 1, b"gAMA": 4, b"cHRM": 32}
_FIXED_POINT_SCALE = 100_000
_SRGB_GAMMA_RANGE = (2.17, 2.23)  # Writers declare sRGB as gamma 2.2 for readers that lack sRGB.
_CHROMATICITY_TOLERANCE = 0.001


def decode_image(file: BinaryIO, max_size: int | None) -> StoredImage:
    """Decode a PNG file. The order of precedence is cICP, iCCP, sRGB, then gAMA and cHRM."""
    chunks = _read_color_chunks(file)
    header = open_with_loader(file, "pngload", fail_on="error")  # This level verifies checksums.
    image = create_stored_image(header, libvips.convert_from_vips(header))
    if b"cICP" in chunks:
        primaries, transfer, _, is_full_range = chunks[b"cICP"]
        code_points = CodePoints(primaries, transfer)
        return copy.replace(
            image, profile=None, code_points=code_points, is_limited_range=not is_full_range
        )
    if b"iCCP" in chunks:
        return image
    if b"sRGB" in chunks:
        return copy.replace(image, profile=None)
    return copy.replace(image, profile=_create_profile(chunks, is_gray=image.color_model == "gray"))


def _read_color_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    """Return the well-formed color chunks by type. That of iCCP, which libvips reads, is empty."""
    chunks: dict[bytes, bytes] = {}
    file.seek(_SIGNATURE_SIZE)
    while True:
        size, chunk_type = struct.unpack(">I4s", file.read(8))
        if chunk_type == b"IDAT":
            return chunks
        if not chunk_type.isalpha():
            raise ValueError("a chunk has an invalid type")
        if chunk_type == b"iCCP":
            chunks[chunk_type] = b""
        if _COLOR_CHUNK_SIZES.get(chunk_type) == size:
            chunks[chunk_type] = file.read(size + _CRC_SIZE)[:size]
        else:
            file.seek(size + _CRC_SIZE, os.SEEK_CUR)


def _create_profile(chunks: dict[bytes, bytes], *, is_gray: bool) -> bytes | None:
    """Return the profile that gAMA and cHRM describe, or None if that is sRGB."""
    gamma = None
    if encoding_gamma := int.from_bytes(chunks.get(b"gAMA", b"")):
        gamma = _FIXED_POINT_SCALE / encoding_gamma
        if _SRGB_GAMMA_RANGE[0] < gamma < _SRGB_GAMMA_RANGE[1]:
            gamma = None
    primaries = colorimetry.SRGB
    points = np.frombuffer(chunks.get(b"cHRM", bytes(32)), ">u4").reshape(4, 2) / _FIXED_POINT_SCALE
    if points[:, 1].all() and not is_gray:
        white, red, green, blue = map(tuple, points.tolist())
        declared_primaries = colorimetry.Primaries(red, green, blue, white)
        if not np.allclose(declared_primaries, primaries, atol=_CHROMATICITY_TOLERANCE):
            primaries = declared_primaries
    if gamma is None and primaries == colorimetry.SRGB:
        return None
    return colorimetry.create_profile(primaries, gamma, is_gray=is_gray)
