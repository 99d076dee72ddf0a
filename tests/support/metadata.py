"""Builders of tagged files, and readers that share no code with `app.imaging.metadata`."""

import io
import struct
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD

XMP_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xap": "http://ns.adobe.com/xap/1.0/",
    "e": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "ps": "http://ns.adobe.com/photoshop/1.0/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "area": "http://ns.adobe.com/xmp/sType/Area#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "other": "urn:example:other",
}
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"


def create_xmp(body):
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in XMP_NAMESPACES.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declarations}>'
        f"<rdf:Description>{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def create_iim(datasets):
    return b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value
        for number, value in datasets.items()
    )


def create_resource(resource_id, data):
    return b"8BIM" + struct.pack(">HHI", resource_id, 0, len(data)) + data + bytes(len(data) % 2)


def create_segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def insert_segments(content, *segments):
    return content[:2] + b"".join(segments) + content[2:]


def encode_image(pixels=None, image_format="JPEG", **options):
    if pixels is None:
        pixels = np.full((24, 32, 3), 120, np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


def append_secondary_image(primary, secondary, attributes=0):
    """Return a multi-picture file, with a little-endian index as its first segment."""
    size = len(primary) + 90
    index = b"MPF\0II*\0" + struct.pack("<IH", 8, 3)
    index += struct.pack(
        "<HHI4sHHIIHHIII", 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 2, 0xB002, 7, 32, 50, 0
    )
    index += struct.pack("<III4xIII4x", 0x030000, size, 0, attributes, len(secondary), size - 10)
    return insert_segments(primary, create_segment(0xE2, index)) + secondary


def read_xmp_values(path):
    """Return the texts of a file's XMP by local name, as Pillow and ElementTree read them."""
    with Image.open(path) as image:
        image.load()
        packet = image.info.get("xmp")
    values = {}
    for element in ElementTree.fromstring(packet or "<a/>").iter():
        for name, text in (*element.items(), (element.tag, "".join(element.itertext()))):
            values[name.rpartition("}")[2]] = text
    return values


def read_exif_values(path):
    """Return the main, capture and GPS tags of a file, as Pillow reads them."""
    with Image.open(path) as image:
        tags = image.getexif()
        return dict(tags), dict(tags.get_ifd(IFD.Exif)), dict(tags.get_ifd(IFD.GPSInfo))
