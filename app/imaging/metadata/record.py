"""The record in which the container modules exchange metadata."""

from dataclasses import dataclass, field

from app.imaging.extras import Block


class MetadataLimitError(Exception):
    """A file's metadata exceeds a limit. The message does not name the file."""


@dataclass(kw_only=True)
class FileMetadata:
    """The serialized metadata of one file.

    Attributes:
        exif: The EXIF block.
        xmp_packets: The XMP packets. A field of a later packet overrides that of an earlier one.
        resources: Photoshop's image resources, which contain the IPTC IIM datasets.
        blocks: The comments, texts and unknown blocks, which are specific to the file's format.
        pixels_per_mm: The print resolution that the container declares outside EXIF.
    """

    exif: bytes | None = None
    xmp_packets: list[bytes] = field(default_factory=list)
    resources: bytes = b""
    blocks: list[Block] = field(default_factory=list)
    pixels_per_mm: float | None = None
