"""Collects the metadata of a photo, from its file and from an XMP sidecar."""

import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from app.imaging import formats
from app.imaging.extras import FormatExtras, GainMap
from app.imaging.formats import ImageFormat
from app.imaging.metadata import exif, jpeg, multi_picture, png, psd, raw, regions, tiff, webp, xmp
from app.imaging.metadata.record import FileMetadata
from app.imaging.photo import DEFAULT_PIXELS_PER_MM, Photo

CONTAINER_READERS = {
    formats.JPEG.name: jpeg.read_metadata,
    formats.PNG.name: png.read_metadata,
    formats.PSD.name: psd.read_metadata,
    formats.TIFF.name: tiff.read_metadata,
    formats.WEBP.name: webp.read_metadata,
}
# Development settings would be applied a second time to the developed image.
_DEVELOPMENT_PREFIXES = ("crs:", "darktable:history", "darktable:masks_history")


def attach_metadata(photo: Photo, file: BinaryIO, path: Path, image_format: ImageFormat) -> Photo:
    """Return a freshly decoded `photo` with all the metadata of its file.

    Args:
        photo: The upright pixels. For a format without a reader here, it has the EXIF block and the
            XMP packet that its decoder found.
        file: The open file.
        path: The path of `file`, beside which an XMP sidecar may be.
        image_format: The format of `file`.

    Raises:
        MetadataLimitError: The metadata is too large or too deeply nested.
    """
    if image_format is formats.RAW:
        metadata = raw.read_metadata(file, photo.exif)
    elif image_format.name in CONTAINER_READERS:
        metadata = CONTAINER_READERS[image_format.name](file)
    else:
        metadata = FileMetadata(exif=photo.exif, xmp_packets=[photo.xmp or b""])
    # Catalogs write into the formats that they can, and use a sidecar for the others.
    if not image_format.is_writable:
        metadata.xmp_packets.append(_read_sidecar(path))

    tags = exif.parse_exif(metadata.exif)
    packet = xmp.parse_xmp(*metadata.xmp_packets)
    if packet.is_damaged:
        photo = photo.add_notice(f"{path} has malformed XMP metadata, which exports leave out")
    if tags.orientation != 1:
        regions.orient_regions(packet, tags.orientation, *photo.pixels.shape[1::-1])
    if image_format is formats.RAW:
        packet.remove_properties(lambda name, _: name.startswith(_DEVELOPMENT_PREFIXES))
    resolutions = [tags.pixels_per_mm, metadata.pixels_per_mm]
    if image_format in (formats.PNG, formats.PSD):
        resolutions.reverse()
    gain_map = None
    if image_format is formats.JPEG and (stream := multi_picture.read_gain_map_stream(file)):
        gain_map = GainMap(stream, tags.orientation, photo.color_pixels)
    return replace(
        photo,
        exif=metadata.exif,
        xmp=xmp.serialize_xmp(packet),
        pixels_per_mm=next(filter(None, resolutions), DEFAULT_PIXELS_PER_MM),
        image_resources=metadata.resources,
        extras=FormatExtras(image_format.name, tuple(metadata.blocks)),
        gain_map=gain_map,
    )


def _read_sidecar(path: Path) -> bytes:
    """Return the content of `NAME.EXT.xmp`, or else of `NAME.xmp`, or no bytes."""
    for stem in (path.name, path.stem):
        for suffix in (".xmp", ".XMP"):
            sidecar_path = path.with_name(stem + suffix)
            if os.path.isfile(sidecar_path):
                with sidecar_path.open("rb") as file:
                    return file.read(xmp.MAX_PACKET_SIZE + 1)
    return b""
