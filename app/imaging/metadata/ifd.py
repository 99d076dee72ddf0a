"""Image file directories (IFDs), the tag structure of TIFF, EXIF and most RAW formats.

Values stay bytes with their declared type. Pillow's parser converts them, and changes the types
of unknown tags when it writes them.
"""

import os
import struct
from collections.abc import Container, Iterator
from fractions import Fraction
from typing import BinaryIO, NamedTuple, Self

import numpy as np
from PIL.TiffTags import ASCII, LONG, RATIONAL, SHORT

type Directory = dict[int, Entry]

HEADER_SIZE = 8
INLINE_VALUE_SIZE = 4
MAX_ENTRY_COUNT = 4096
MAX_LONG = 0xFFFFFFFF
_BIG_TIFF_VERSION = 43
ENTRY_SIZE = 12
_IFD_TYPES = (13, 18)
# Maps a field type to the NumPy type of its numbers, and the numbers in one value.
_TYPE_LAYOUTS = {
    1: ("u1", 1), 2: ("u1", 1), 3: ("u2", 1), 4: ("u4", 1), 5: ("u4", 2), 6: ("i1", 1),
    7: ("u1", 1), 8: ("i2", 1), 9: ("i4", 1), 10: ("i4", 2), 11: ("f4", 1), 12: ("f8", 1),
    13: ("u4", 1), 16: ("u8", 1), 17: ("i8", 1), 18: ("u8", 1), 129: ("u1", 1),
}  # fmt: skip
_VALUE_SIZES = {code: int(dtype[1]) * count for code, (dtype, count) in _TYPE_LAYOUTS.items()}


class Entry(NamedTuple):
    """The value of one tag.

    Attributes:
        field_type: The TIFF field type.
        data: The value's bytes.
        byte_order: The `struct` byte order of `data`.
        offset: The position of `data` in its source, or 0 if it was inline.
    """

    field_type: int
    data: bytes
    byte_order: str = "<"
    offset: int = 0

    @classmethod
    def from_integer(cls, value: int, field_type: int = SHORT) -> Self:
        """Return an entry of one unsigned integer."""
        return cls(field_type, value.to_bytes(_VALUE_SIZES[field_type], "little"))

    @classmethod
    def from_real(cls, value: float) -> Self:
        """Return a RATIONAL entry that approximates a `value` from 0 to 2**31."""
        fraction = Fraction(value).limit_denominator(min(10**6, int(MAX_LONG / (value + 1))))
        return cls(RATIONAL, struct.pack("<II", *fraction.as_integer_ratio()))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return an ASCII entry. Other characters are stored as UTF-8, as is customary."""
        return cls(ASCII, text.encode(errors="replace") + b"\0")

    @property
    def is_pointer(self) -> bool:
        """Whether the field type declares an offset, which is invalid in any other file."""
        return self.field_type in _IFD_TYPES

    def decode_numbers(self) -> np.ndarray:
        """Return the stored numbers. A rational yields its numerator and its denominator."""
        return np.frombuffer(self.data, self.byte_order + _TYPE_LAYOUTS[self.field_type][0])

    def encode_value(self, byte_order: str) -> bytes:
        """Return `data` in the given byte order."""
        if byte_order == self.byte_order:
            return self.data
        return self.decode_numbers().byteswap().tobytes()


def get_integers(directory: Directory, tag: int) -> list[int]:
    """Return up to `MAX_ENTRY_COUNT` values of an unsigned integer tag, or none."""
    if tag not in directory:
        return []
    numbers = directory[tag].decode_numbers()[:MAX_ENTRY_COUNT]
    return numbers.tolist() if numbers.dtype.kind == "u" else []


def get_integer(directory: Directory, tag: int, default: int = 0) -> int:
    """Return the first value of an unsigned integer tag, or `default` if there is none."""
    return next(iter(get_integers(directory, tag)), default)


def get_real(directory: Directory, tag: int) -> float:
    """Return the first value of a numeric tag, or 0 if there is none or it divides by zero."""
    if tag not in directory or not directory[tag].data:
        return 0
    numbers = directory[tag].decode_numbers()[:2].tolist()
    if _TYPE_LAYOUTS[directory[tag].field_type][1] == 1:
        return numbers[0]
    return numbers[0] / numbers[1] if numbers[1] else 0


class DirectoryReader:
    """Reads the IFDs of a classic TIFF or BigTIFF structure. Damaged entries are skipped.

    All reads together are limited to twice the file size, however many tags share an offset.

    Attributes:
        byte_order: The `struct` byte order.
        first_offset: The offset of the first IFD, or 0 if the file has no TIFF header.
        is_truncated: Whether an IFD or a value that was requested lies beyond the end of the file.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._file_size = file.seek(0, os.SEEK_END)
        self._remaining_budget = 2 * self._file_size
        file.seek(0)
        header = file.read(16).ljust(16, b"\0")
        self.byte_order = "<" if header[:2] == b"II" else ">"
        self.is_truncated = False
        # Other versions count as classic TIFF, because ORF and RW2 files have their own.
        is_big_tiff = self._decode_integer(header[2:4]) == _BIG_TIFF_VERSION
        self._offset_size = 8 if is_big_tiff else 4
        self._count_size = 8 if is_big_tiff else 2
        self._entry_layout = struct.Struct(self.byte_order + ("HHQ8s" if is_big_tiff else "HHI4s"))
        self.first_offset = 0
        if header[:2] in (b"II", b"MM"):
            self.first_offset = self._decode_integer(
                header[self._offset_size :][: self._offset_size]
            )

    def read_directory(self, offset: int, skipped_tags: Container[int] = ()) -> Directory:
        """Return the IFD at `offset`. The entries of `skipped_tags` are listed without data."""
        return self._read_linked_directory(offset, skipped_tags)[0]

    def iterate_directories(self, skipped_tags: Container[int] = ()) -> Iterator[Directory]:
        """Yield the top-level IFDs, which are the pages of a TIFF file."""
        visited_offsets = {0}
        offset = self.first_offset
        while offset not in visited_offsets:
            visited_offsets.add(offset)
            directory, offset = self._read_linked_directory(offset, skipped_tags)
            if directory:
                yield directory

    def _read_linked_directory(
        self, offset: int, skipped_tags: Container[int]
    ) -> tuple[Directory, int]:
        if offset < HEADER_SIZE:
            return {}, 0
        entry_count = self._decode_integer(self._read_bytes(offset, self._count_size))
        offset += self._count_size
        table = self._read_bytes(
            offset, min(entry_count, MAX_ENTRY_COUNT) * self._entry_layout.size
        )
        directory = {}
        for tag, field_type, count, inline_data in self._entry_layout.iter_unpack(table):
            if field_type not in _VALUE_SIZES or tag in directory:
                continue
            size = count * _VALUE_SIZES[field_type]
            if size <= self._offset_size:
                directory[tag] = Entry(field_type, inline_data[:size], self.byte_order)
                continue
            value_offset = self._decode_integer(inline_data)
            if tag in skipped_tags:
                self.is_truncated |= value_offset + size > self._file_size
                directory[tag] = Entry(field_type, b"")
            elif data := self._read_bytes(value_offset, size):
                directory[tag] = Entry(field_type, data, self.byte_order, value_offset)
        if not table:
            return {}, 0
        self._file.seek(offset + len(table))
        return directory, self._decode_integer(self._file.read(self._offset_size))

    def _read_bytes(self, offset: int, size: int) -> bytes:
        """Return exactly `size` bytes, or none."""
        if offset + size > self._file_size:
            self.is_truncated = True
            return b""
        if size > self._remaining_budget:
            return b""
        self._remaining_budget -= size
        self._file.seek(offset)
        return self._file.read(size)

    def _decode_integer(self, data: bytes) -> int:
        return int.from_bytes(data, "little" if self.byte_order == "<" else "big")


class DirectoryWriter:
    """Lays out classic TIFF IFDs and their values.

    Attributes:
        content: The bytes that belong at `start_offset` of the TIFF structure.
        byte_order: The `struct` byte order.
    """

    def __init__(self, byte_order: str, start_offset: int, pinned_entry: Entry | None) -> None:
        """Start an empty layout.

        Args:
            byte_order: The `struct` byte order.
            start_offset: The first free offset.
            pinned_entry: An entry whose data must stay at its source offset, which is at least
                `start_offset`.
        """
        self.content = bytearray()
        self.byte_order = byte_order
        self._start_offset = start_offset
        self._free_offset = start_offset
        self._pinned_entry = pinned_entry

    def write_directory(self, directory: Directory) -> Entry:
        """Write an IFD that has no successor, and return an entry that points to it."""
        table_offset = self._allocate_bytes(2 + ENTRY_SIZE * len(directory) + 4)
        table = bytearray(struct.pack(f"{self.byte_order}H", len(directory)))
        for tag, entry in sorted(directory.items()):
            data = entry.encode_value(self.byte_order)
            count = len(data) // _VALUE_SIZES[entry.field_type]
            if len(data) > INLINE_VALUE_SIZE:
                is_pinned = entry is self._pinned_entry
                offset = entry.offset if is_pinned else self._allocate_bytes(len(data))
                self._write_bytes(offset, data)
                data = struct.pack(f"{self.byte_order}I", offset)
            table += struct.pack(f"{self.byte_order}HHI4s", tag, entry.field_type, count, data)
        self._write_bytes(table_offset, bytes(table) + bytes(4))
        return Entry.from_integer(table_offset, LONG)

    def _allocate_bytes(self, size: int) -> int:
        offset = self._free_offset + self._free_offset % 2
        if pinned := self._pinned_entry:
            pinned_end = pinned.offset + len(pinned.data)
            if offset < pinned_end and offset + size > pinned.offset:
                offset = pinned_end + pinned_end % 2
        self._free_offset = offset + size
        return offset

    def _write_bytes(self, offset: int, data: bytes) -> None:
        start = offset - self._start_offset
        self.content += bytes(max(0, start - len(self.content)))
        self.content[start : start + len(data)] = data


def create_header(byte_order: str, first_ifd_pointer: Entry) -> bytes:
    """Return the header of a classic TIFF structure."""
    signature = b"II*\0" if byte_order == "<" else b"MM\0*"
    return signature + first_ifd_pointer.encode_value(byte_order)
