"""Facts that the header and the tag table of an ICC profile state."""

import struct
from typing import NamedTuple

_TAG_TABLE_OFFSET = 128
_TAG_ENTRY = struct.Struct(">4sII")
_CHANNEL_COUNTS = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}


class ProfileInfo(NamedTuple):
    """The properties of an ICC profile that decide how a photo is decoded.

    Attributes:
        channel_count: 1 for gray, 3 for RGB, 4 for CMYK, or 0 for any other color space.
        is_input_only: Whether it has a table from its color space, but none back, as the
            profiles of scanners and cameras do.
        code_points: The ITU-T H.273 primaries and transfer function, if it names them.
    """

    channel_count: int
    is_input_only: bool
    code_points: tuple[int, int] | None


def read_profile_info(profile: bytes) -> ProfileInfo | None:
    """Return the properties of `profile`, or None if it is truncated or is not an ICC profile."""
    tag_count = int.from_bytes(profile[_TAG_TABLE_OFFSET : _TAG_TABLE_OFFSET + 4])
    table_size = tag_count * _TAG_ENTRY.size
    table = profile[_TAG_TABLE_OFFSET + 4 :][:table_size]
    if profile[36:40] != b"acsp" or not table or len(table) < table_size:
        return None
    offsets = {}
    for signature, offset, size in _TAG_ENTRY.iter_unpack(table):
        if offset + size > len(profile):
            return None
        offsets[signature] = offset
    code_points = None
    if b"cicp" in offsets and len(values := profile[offsets[b"cicp"] + 8 :][:2]) == 2:
        code_points = (values[0], values[1])
    is_input_only = b"A2B0" in offsets and b"B2A0" not in offsets
    return ProfileInfo(_CHANNEL_COUNTS.get(profile[16:20], 0), is_input_only, code_points)
