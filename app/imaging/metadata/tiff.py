"""The metadata tags of TIFF files, which share a directory with the tags of the image data."""

import io
from typing import BinaryIO

from PIL.ExifTags import Base
from PIL.TiffTags import BYTE, LONG

from app.imaging.metadata import exif, ifd, iptc
from app.imaging.metadata.exif import ExifTags
from app.imaging.metadata.ifd import DirectoryReader, DirectoryWriter, Entry
from app.imaging.metadata.record import FileMetadata

LAYERS_TAG = 37724
CONTENT_CREDENTIALS_TAG = 52545
# These describe the encoded data, hold other images, or sign the unedited image.
STALE_TAGS = frozenset({
    *range(254, 267), 273, *range(277, 282), 284, *range(288, 294), 301, *range(317, 333), 334, 336,
    *range(338, 348), *range(512, 533), 32995, 32996, 32997, 32998, Base.InterColorProfile,
    LAYERS_TAG, 50674, CONTENT_CREDENTIALS_TAG,
})  # fmt: skip


def is_tiff_truncated(file: BinaryIO) -> bool:
    """Return whether a tag's value lies beyond the end of a TIFF file.

    libtiff ignores such a tag, although it may be the color profile.
    """
    reader = DirectoryReader(file)
    reader.read_directory(reader.first_offset, skipped_tags=range(2**16))
    return reader.is_truncated


def read_metadata(file: BinaryIO) -> FileMetadata:
    """Return the metadata of a TIFF file, with all tags that are not stale as its EXIF block."""
    tags = exif.read_tags(DirectoryReader(file), STALE_TAGS)
    metadata = extract_embedded_metadata(tags)
    metadata.exif = exif.serialize_exif(tags)
    return metadata


def extract_embedded_metadata(tags: ExifTags) -> FileMetadata:
    """Remove the XMP, IPTC and Photoshop tags from `tags`, and return their content."""
    metadata = FileMetadata()
    if entry := tags.main.pop(Base.XMLPacket, None):
        metadata.xmp_packets.append(entry.data)
    for tag in (Base.ImageResources, Base.IPTCNAA):
        if entry := tags.main.pop(tag, None):
            metadata.resources += iptc.convert_to_resources(entry.data)
    return metadata


def embed_metadata(content: bytes, metadata: FileMetadata) -> list[bytes | memoryview]:
    """Return the parts of a file that has the encoder's classic TIFF `content` and `metadata`.

    A new first directory, which lists the image's tags and the metadata, is appended.
    """
    reader = DirectoryReader(io.BytesIO(content))
    tags = exif.parse_exif(metadata.exif)
    descriptive_entries = {tag: entry for tag, entry in tags.main.items() if tag not in STALE_TAGS}
    tags.main = reader.read_directory(reader.first_offset) | descriptive_entries
    for packet in metadata.xmp_packets:
        tags.main[Base.XMLPacket] = Entry(BYTE, packet)
    resources = iptc.parse_resources(metadata.resources)
    if iim := resources.pop(iptc.IIM_RESOURCE_ID, None):
        # Readers expect the type LONG here, but read the bytes unswapped.
        data = iim.data + bytes(-len(iim.data) % 4)
        tags.main[Base.IPTCNAA] = Entry(LONG, data, reader.byte_order)
    if resources:
        tags.main[Base.ImageResources] = Entry(BYTE, iptc.serialize_resources(resources))
    writer = DirectoryWriter(reader.byte_order, len(content), pinned_entry=None)
    header = ifd.create_header(reader.byte_order, exif.write_tags(writer, tags))
    return [header, memoryview(content)[len(header) :], bytes(writer.content)]
