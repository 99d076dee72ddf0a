"""Minimal RAW containers, without sensor data, with a make, a model and an F-number of 8."""

import struct

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from tests.support.metadata import encode_image

CAMERA_TAGS = {Base.Make: "Maker", Base.Model: "Model 1"}
CAPTURE_TAGS = {Base.FNumber: IFDRational(8)}


def create_tiff_structure(values):
    tags = Image.Exif()
    tags.update(values)
    return tags.tobytes().removeprefix(b"Exif\0\0")


def create_box(kind, payload):
    return struct.pack(">I4s", len(payload) + 8, kind) + payload


def create_heap(tag, payload):
    return payload + struct.pack("<HHIII", 1, tag, len(payload), 0, len(payload))


_TIFF = create_tiff_structure(CAMERA_TAGS | {IFD.Exif: CAPTURE_TAGS})
_PREVIEW = encode_image(exif=b"Exif\0\0" + _TIFF)
_CR3_DIRECTORIES = (
    bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
    + create_box(b"CMT1", create_tiff_structure(CAMERA_TAGS))
    + create_box(b"CMT2", create_tiff_structure(CAPTURE_TAGS))
)
_CRW_HEAP = create_heap(0x300A, create_heap(0x2807, create_heap(0x080A, b"Maker\0Model 1\0\0")))
RAW_CONTAINERS = {
    "nef": _TIFF,
    "kdc": create_tiff_structure(CAMERA_TAGS | CAPTURE_TAGS),
    "orf": b"MMOR" + _TIFF[4:],
    "rw2": b"IIU\0" + struct.pack("<IHHHIII", 8, 1, 0x2E, 7, len(_PREVIEW), 26, 0) + _PREVIEW,
    "raf": b"FUJIFILM".ljust(84) + struct.pack(">I", 88) + _PREVIEW,
    "mrw": b"\0MRM\0\0\0\0\0PRD\0\0\0\2..\0TTW" + struct.pack(">I", len(_TIFF)) + _TIFF,
    "cr3": create_box(b"ftyp", b"crx ")
    + create_box(b"moov", create_box(b"uuid", _CR3_DIRECTORIES)),
    "crw": b"II\x0e\0\0\0HEAPCCDR" + _CRW_HEAP,
}
