"""EXIF tags: parsing, selection for an export, and serialization."""

import io
from collections.abc import Container
from dataclasses import dataclass, field

from PIL.ExifTags import IFD, Base, Interop
from PIL.TiffTags import LONG, UNDEFINED

from app.imaging.metadata import ifd, jpeg
from app.imaging.metadata.ifd import Directory, DirectoryReader, DirectoryWriter, Entry
from app.imaging.metadata.levels import MetadataFilter

MM_PER_INCH = 25.4
SRGB_COLOR_SPACE = 1
UNCALIBRATED_COLOR_SPACE = 0xFFFF
ADOBE_RGB_INTEROP_INDEX = b"R03"

COPYRIGHT_TAGS = frozenset({Base.Artist, Base.Copyright, Base.XPAuthor})
RESOLUTION_TAGS = frozenset({Base.XResolution, Base.YResolution, Base.ResolutionUnit})
CATALOG_TAGS = COPYRIGHT_TAGS | RESOLUTION_TAGS | {
    Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime,
    Base.Rating, Base.RatingPercent, Base.XPTitle, Base.XPComment, Base.XPKeywords, Base.XPSubject,
}  # fmt: skip
_IDENTIFYING_TAGS = {Base.CameraOwnerName, Base.BodySerialNumber, Base.LensSerialNumber}
# The ranges of the capture tags that EXIF 3.0 and TIFF/EP define. A maker note is left out, because
# it holds serial numbers, and can hold a location.
CAPTURE_TAGS = frozenset({
    Base.ExposureTime, Base.FNumber, Base.ExposureProgram, Base.SpectralSensitivity,
    *range(0x8827, 0x8836), *range(0x9000, 0x9013), 0x9101, 0x9102, *range(0x9201, 0x920B), 0x9214,
    Base.UserComment, *range(0x9290, 0x9293), *range(0x9400, 0x9406), *range(0xA000, 0xA005),
    *range(0xA20B, 0xA218), *range(0xA300, 0xA303), *range(0xA401, 0xA463), Base.Gamma,
}) - _IDENTIFYING_TAGS  # fmt: skip

_POINTER_TAGS = {IFD.Exif, IFD.GPSInfo, IFD.Interop}
# Their values are offsets of image data, which is a preview unless it is the image itself.
_OFFSET_TAGS = {273, 279, 288, 289, 324, 325, 330, 400, 513, 514, 519, 520, 521}
_UNICODE_COMMENT_PREFIX = b"UNICODE\0"
_MM_PER_RESOLUTION_UNIT = {2: MM_PER_INCH, 3: 10}
_INCH_UNIT = 2
_MAX_PINNED_OFFSET = 0xFFFF
_MAX_RESOLUTION = 10**6


@dataclass
class ExifTags:
    """The directories of an EXIF block, without the tags that link them and without a thumbnail."""

    main: Directory = field(default_factory=dict)
    capture: Directory = field(default_factory=dict)
    gps: Directory = field(default_factory=dict)
    interop: Directory = field(default_factory=dict)
    byte_order: str = "<"

    @property
    def directories(self) -> tuple[Directory, ...]:
        """All four directories."""
        return self.main, self.capture, self.gps, self.interop

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8."""
        orientation = ifd.get_integer(self.main, Base.Orientation)
        return orientation if 1 <= orientation <= 8 else 1

    @property
    def pixels_per_mm(self) -> float | None:
        """The horizontal print resolution, or None if no physical one is declared."""
        unit = ifd.get_integer(self.main, Base.ResolutionUnit, _INCH_UNIT)
        resolution = ifd.get_real(self.main, Base.XResolution)
        if unit in _MM_PER_RESOLUTION_UNIT and 1 < resolution < _MAX_RESOLUTION:
            return resolution / _MM_PER_RESOLUTION_UNIT[unit]
        return None

    def set_resolution(self, pixels_per_mm: float) -> None:
        """Declare the print resolution, in pixels per inch."""
        resolution = Entry.from_real(min(round(pixels_per_mm * MM_PER_INCH, 2), _MAX_RESOLUTION))
        self.main[Base.XResolution] = resolution
        self.main[Base.YResolution] = resolution
        self.main[Base.ResolutionUnit] = Entry.from_integer(_INCH_UNIT)

    def set_upright_size(self, width: int, height: int) -> None:
        """Update those orientation and size tags that are present."""
        for directory, tag, entry in (
            (self.main, Base.Orientation, Entry.from_integer(1)),
            (self.main, Base.ImageWidth, Entry.from_integer(width, LONG)),
            (self.main, Base.ImageLength, Entry.from_integer(height, LONG)),
            (self.capture, Base.ExifImageWidth, Entry.from_integer(width, LONG)),
            (self.capture, Base.ExifImageHeight, Entry.from_integer(height, LONG)),
        ):
            if tag in directory:
                directory[tag] = entry

    def declare_srgb(self) -> None:
        """Update or remove those tags that describe another color space."""
        if Base.ColorSpace in self.capture:
            self.capture[Base.ColorSpace] = Entry.from_integer(SRGB_COLOR_SPACE)
        self.capture.pop(Base.Gamma, None)
        for tag in (Base.WhitePoint, Base.PrimaryChromaticities, Base.TransferFunction):
            self.main.pop(tag, None)
        self.interop = {}

    def add_required_tags(self, *, is_srgb: bool, is_jpeg: bool) -> None:
        """Add the tags that the standard requires. `set_upright_size` then fills in the size."""
        required_tags = ExifTags()
        color_space = SRGB_COLOR_SPACE if is_srgb else UNCALIBRATED_COLOR_SPACE
        required_tags.capture[Base.ExifVersion] = Entry(UNDEFINED, b"0232")
        required_tags.capture[Base.FlashPixVersion] = Entry(UNDEFINED, b"0100")
        required_tags.capture[Base.ColorSpace] = Entry.from_integer(color_space)
        if is_jpeg:
            required_tags.main[Base.YCbCrPositioning] = Entry.from_integer(1)
            required_tags.capture[Base.ComponentsConfiguration] = Entry(UNDEFINED, b"\1\2\3\0")
            required_tags.capture[Base.ExifImageWidth] = Entry.from_integer(0)
            required_tags.capture[Base.ExifImageHeight] = Entry.from_integer(0)
        self.add_missing_tags(required_tags)

    def add_missing_tags(self, other: ExifTags) -> None:
        """Copy each tag of `other` that is absent here."""
        for directory, other_directory in zip(self.directories, other.directories, strict=True):
            directory.update(other_directory | directory)


def parse_exif(block: bytes | None) -> ExifTags:
    """Return the readable tags of an EXIF block, with or without its JPEG identifier."""
    return read_tags(DirectoryReader(io.BytesIO((block or b"").removeprefix(jpeg.EXIF_PREFIX))))


def read_tags(reader: DirectoryReader, skipped_tags: Container[int] = ()) -> ExifTags:
    """Return the first IFD of a TIFF structure, without `skipped_tags`, and its EXIF IFDs."""
    main = reader.read_directory(reader.first_offset, skipped_tags)
    capture = reader.read_directory(ifd.get_integer(main, IFD.Exif))
    return ExifTags(
        main={
            tag: entry for tag, entry in _remove_offsets(main).items() if tag not in skipped_tags
        },
        capture=_remove_offsets(capture),
        gps=reader.read_directory(ifd.get_integer(main, IFD.GPSInfo)),
        interop=reader.read_directory(ifd.get_integer(capture, IFD.Interop)),
        byte_order=reader.byte_order,
    )


def declares_adobe_rgb(block: bytes | None) -> bool:
    """Return whether an EXIF block declares Adobe RGB, as cameras do in place of a profile."""
    if not block or ADOBE_RGB_INTEROP_INDEX not in block:
        return False
    tags = parse_exif(block)
    index = tags.interop.get(Interop.InteropIndex)
    return (
        ifd.get_integer(tags.capture, Base.ColorSpace) == UNCALIBRATED_COLOR_SPACE
        and index is not None
        and index.data.startswith(ADOBE_RGB_INTEROP_INDEX)
    )


def filter_tags(source: ExifTags, metadata_filter: MetadataFilter) -> ExifTags:
    """Return the tags that an export keeps, with any JPEG preview in a value zeroed."""
    tags = ExifTags(byte_order=source.byte_order)
    match metadata_filter.level:
        case "all":
            tags.add_missing_tags(source)
        case "default":
            tags.main = select_tags(source.main, CATALOG_TAGS | {Base.YCbCrPositioning})
            # TIFF/EP, which scanners and older cameras follow, has capture tags in the main IFD.
            tags.capture = select_tags(source.main | source.capture, CAPTURE_TAGS)
        case "copyright":
            tags.main = select_tags(source.main, COPYRIGHT_TAGS)
    if metadata_filter.keep_location:
        tags.gps = dict(source.gps)
    for directory in tags.directories:
        for tag, entry in directory.items():
            directory[tag] = entry._replace(data=jpeg.erase_embedded_images(entry.data))
    return tags


def select_tags(directory: Directory, allowed_tags: Container[int]) -> Directory:
    """Return the entries of `directory` whose tags are in `allowed_tags`."""
    return {tag: entry for tag, entry in directory.items() if tag in allowed_tags}


def serialize_exif(tags: ExifTags, max_size: int = ifd.MAX_LONG) -> bytes | None:
    """Return an EXIF block without the JPEG identifier, or None if there is no tag.

    Args:
        tags: The tags. If they exceed `max_size`, the largest are removed from this object.
        max_size: The maximum size of the block, in bytes.
    """
    while any(tags.directories):
        # Many maker notes contain offsets from the start of the block, so they must not move.
        maker_note = tags.capture.get(IFD.MakerNote)
        if maker_note and not ifd.HEADER_SIZE <= maker_note.offset <= _MAX_PINNED_OFFSET:
            maker_note = None
        writer = DirectoryWriter(tags.byte_order, ifd.HEADER_SIZE, maker_note)
        header = ifd.create_header(tags.byte_order, write_tags(writer, tags))
        excess_size = len(header) + len(writer.content) - max_size
        if excess_size <= 0:
            return header + writer.content
        _remove_largest_tags(tags, excess_size)
    return None


def write_tags(writer: DirectoryWriter, tags: ExifTags) -> Entry:
    """Write and link the directories of `tags`, and return a pointer to the main one."""
    main = dict(tags.main)
    capture = dict(tags.capture)
    comment = capture.get(Base.UserComment)
    if comment and comment.byte_order != writer.byte_order:
        capture[Base.UserComment] = _swap_unicode_comment(comment)
    if tags.interop:
        capture[IFD.Interop] = writer.write_directory(tags.interop)
    if capture:
        main[IFD.Exif] = writer.write_directory(capture)
    if tags.gps:
        main[IFD.GPSInfo] = writer.write_directory(tags.gps)
    return writer.write_directory(main)


def _remove_offsets(directory: Directory) -> Directory:
    return {
        tag: entry
        for tag, entry in directory.items()
        if tag not in _POINTER_TAGS and tag not in _OFFSET_TAGS and not entry.is_pointer
    }


def _remove_largest_tags(tags: ExifTags, excess_size: int) -> None:
    entries = [(directory, tag) for directory in tags.directories for tag in directory]
    entries.sort(key=lambda item: len(item[0][item[1]].data))
    while entries and excess_size > 0:
        directory, tag = entries.pop()
        excess_size -= ifd.ENTRY_SIZE + len(directory.pop(tag).data)


def _swap_unicode_comment(comment: Entry) -> Entry:
    """Swap the UTF-16 of a user comment, which has the block's byte order but no numeric type."""
    prefix_size = len(_UNICODE_COMMENT_PREFIX)
    if not comment.data.startswith(_UNICODE_COMMENT_PREFIX) or len(comment.data) % 2:
        return comment
    data = bytearray(comment.data)
    data[prefix_size::2] = comment.data[prefix_size + 1 :: 2]
    data[prefix_size + 1 :: 2] = comment.data[prefix_size::2]
    return comment._replace(data=bytes(data))
