"""The parts of a file that only its own format can hold."""

from typing import NamedTuple

from app.common.arrays import Array


class Block(NamedTuple):
    """A JPEG segment, whose `kind` is the marker's second byte, or a PNG or WebP chunk."""

    kind: bytes
    payload: bytes


class FormatExtras(NamedTuple):
    """The comments, texts and unknown blocks of a file, and the name of its format."""

    format_name: str = ""
    blocks: tuple[Block, ...] = ()


class GainMap(NamedTuple):
    """The HDR gain map of a JPEG file.

    Attributes:
        stream: The gain map as a JPEG stream, whose segments hold its parameters.
        orientation: The EXIF orientation in which it is stored.
        base_pixels: The upright, unedited pixels that it fits, of shape (height, width, 1 or 3).
    """

    stream: bytes
    orientation: int
    base_pixels: Array
