"""Names the content of a file that saving a photo over it would destroy."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from PIL.ExifTags import Base

from app.common.errors import StorageError, format_exception_summary
from app.imaging import formats, gain_map, libvips
from app.imaging.metadata import ifd, jpeg, multi_picture, png, tiff, webp, xmp
from app.imaging.metadata.reading import CONTAINER_READERS
from app.imaging.metadata.record import MetadataLimitError

_CONTENT_CREDENTIALS = "the Content Credentials"
_GAIN_MAP = "the HDR gain map"
_LAYERS = "the layers"
_REDUCED_IMAGE_FLAG = 1
_PADDING = b"\0\xff\r\n "


@libvips.suspend_operation_cache
def find_in_place_losses(path: Path) -> tuple[str, ...]:
    """Return what a save over `path` with the metadata level "all" would destroy.

    It examines the file's structure. What decoding loses, such as extra channels or HDR range, is
    in `Photo.conversion_losses`. Previews are not listed, because they are dropped on purpose.

    Returns:
        Noun phrases such as "the motion video". There are none if `path` has no writable suffix.

    Raises:
        StorageError: The file cannot be read.
    """
    output_format = formats.get_format_by_suffix(path)
    if output_format is None or not output_format.is_writable:
        return ()
    try:
        with path.open("rb") as file:
            image_format = formats.detect_format(path, file.read(formats.SIGNATURE_BYTE_COUNT))
            losses = []
            if image_format and image_format is not output_format:
                losses.append(f"the {image_format.name} format")
            if image_format and image_format.is_writable:
                losses += _LOSS_FINDERS[image_format.name](file)
                if _has_unreadable_xmp(file, image_format):
                    losses.append("the unreadable XMP metadata")
    except OSError as error:
        raise StorageError(f"Cannot open {path}: {format_exception_summary(error)}") from error
    return tuple(dict.fromkeys(losses))


def _has_unreadable_xmp(file: BinaryIO, image_format: formats.ImageFormat) -> bool:
    try:
        return xmp.parse_xmp(*CONTAINER_READERS[image_format.name](file).xmp_packets).is_damaged
    except MetadataLimitError:
        return True


def _find_jpeg_losses(file: BinaryIO) -> Iterator[str]:
    file.seek(0)
    content = file.read()
    file = io.BytesIO(content)
    for _, (kind, payload) in jpeg.iterate_segments(file):
        if kind == jpeg.APP11 and payload.startswith(jpeg.JUMBF_PREFIX):
            yield _CONTENT_CREDENTIALS if b"c2pa" in content else "the JPEG extension data"
            break
    images = multi_picture.find_secondary_images(file)
    stream = multi_picture.read_gain_map_stream(file)
    other_image_count = sum(image.is_gain_map or not image.is_preview for image in images)
    if stream:
        other_image_count -= 1
        if gain_map.open_gain_map(stream) is None:
            yield _GAIN_MAP
    yield from _describe_count(other_image_count, "image")

    trailer_parts = []
    offset = jpeg.find_image_end(content)
    for image in sorted(images):
        trailer_parts.append(content[offset : image.offset])
        offset = max(offset, image.offset + image.size)
    yield from _describe_trailer(b"".join([*trailer_parts, content[offset:]]))


def _find_png_losses(file: BinaryIO) -> Iterator[str]:
    frame_count = 0
    for kind, size in png.iterate_chunks(file):
        if kind == b"fcTL" or (kind == b"IDAT" and not frame_count):
            frame_count += 1
        elif kind in png.LAYER_KINDS:
            yield _LAYERS
        elif kind in png.GAIN_MAP_KINDS:
            yield _GAIN_MAP
        elif kind == png.CONTENT_CREDENTIALS_KIND:
            yield _CONTENT_CREDENTIALS
        elif kind == b"IEND":
            file.seek(size + png.CRC_SIZE, os.SEEK_CUR)
            yield from _describe_trailer(file.read())
    yield from _describe_count(frame_count - 1, "frame")


def _find_tiff_losses(file: BinaryIO) -> Iterator[str]:
    reader = ifd.DirectoryReader(file)
    all_tags = range(2**16)
    directories = reader.iterate_directories(skipped_tags=all_tags)
    first_page = next(directories, {})
    yield from _describe_count(sum(map(_is_full_image, directories)), "page")
    if tiff.LAYERS_TAG in first_page:
        yield _LAYERS
    if tiff.CONTENT_CREDENTIALS_TAG in first_page:
        yield _CONTENT_CREDENTIALS
    if Base.SubIFDs in first_page:
        reader = ifd.DirectoryReader(file)
        first_page = reader.read_directory(reader.first_offset, tiff.STALE_TAGS - {Base.SubIFDs})
        offsets = ifd.get_integers(first_page, Base.SubIFDs)
        children = (reader.read_directory(offset, all_tags) for offset in offsets)
        yield from _describe_count(sum(map(_is_full_image, children)), "image")


def _find_webp_losses(file: BinaryIO) -> Iterator[str]:
    kinds = [kind for kind, _ in webp.iterate_chunks(file)]
    yield from _describe_count(kinds.count(b"ANMF") - 1, "frame")
    if b"VP8L" in kinds:
        yield "the lossless compression"
    if webp.CONTENT_CREDENTIALS_KIND in kinds:
        yield _CONTENT_CREDENTIALS
    file.seek(4)
    file.seek(int.from_bytes(file.read(4), "little"), os.SEEK_CUR)
    yield from _describe_trailer(file.read())


def _is_full_image(directory: ifd.Directory) -> bool:
    subfile_type = ifd.get_integer(directory, Base.NewSubfileType)
    return Base.ImageWidth in directory and not subfile_type & _REDUCED_IMAGE_FLAG


def _describe_count(count: int, noun: str) -> Iterator[str]:
    if count > 0:
        yield f"1 further {noun}" if count == 1 else f"{count} further {noun}s"


def _describe_trailer(trailer: bytes) -> Iterator[str]:
    if b"ftyp" in trailer:
        yield "the motion video"
    elif trailer.strip(_PADDING):
        yield f"the {len(trailer):,} bytes of data after the image"


_LOSS_FINDERS = {
    formats.JPEG.name: _find_jpeg_losses,
    formats.PNG.name: _find_png_losses,
    formats.TIFF.name: _find_tiff_losses,
    formats.WEBP.name: _find_webp_losses,
}
