"""IPTC IIM datasets, and the Photoshop image resources that contain them."""

import hashlib
import re
import struct
from collections import defaultdict
from typing import NamedTuple

from app.imaging.metadata.levels import MetadataFilter

IIM_RESOURCE_ID = 0x0404
EXIF_RESOURCE_ID = 0x0422
XMP_RESOURCE_ID = 0x0424
MAX_DATASET_COUNT = 100_000

# Maps a dataset number in record 2 to its XMP field.
XMP_FIELDS = {
    4: "Iptc4xmpCore:IntellectualGenre", 5: "dc:title", 10: "photoshop:Urgency",
    12: "Iptc4xmpCore:SubjectCode", 15: "photoshop:Category",
    20: "photoshop:SupplementalCategories", 25: "dc:subject", 40: "photoshop:Instructions",
    55: "photoshop:DateCreated", 80: "dc:creator", 85: "photoshop:AuthorsPosition",
    90: "photoshop:City", 92: "Iptc4xmpCore:Location", 95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode", 101: "photoshop:Country",
    103: "photoshop:TransmissionReference", 105: "photoshop:Headline", 110: "photoshop:Credit",
    115: "photoshop:Source", 116: "dc:rights", 120: "dc:description",
    122: "photoshop:CaptionWriter",
}  # fmt: skip

_ENVELOPE_RECORD = 1
_APPLICATION_RECORD = 2
_DATE_CREATED = 55
_TIME_CREATED = 60
_FORMAT_KEYS = {(_ENVELOPE_RECORD, 0), (_ENVELOPE_RECORD, 90), (_APPLICATION_RECORD, 0)}
_LOCATION_NUMBERS = {26, 27, 90, 92, 95, 100, 101}
_COPYRIGHT_NUMBERS = {80, 85, 110, 115, 116, 118}
_PREVIEW_NUMBERS = {125, 200, 201, 202}
# 221 and 255 hold the ratings and the catalog sets of Photo Mechanic and iView.
_CATALOG_NUMBERS = {*range(1, 155), 221, 255} - _LOCATION_NUMBERS - _PREVIEW_NUMBERS
_OBJECT_DATA_RECORD = 8
_DATASET_HEADER = struct.Struct(">BBBH")
_DATASET_MARKER = 0x1C
_EXTENDED_LENGTH_FLAG = 0x8000
_RESOURCE_SIGNATURE = b"8BIM"
_DIGEST_RESOURCE_ID = 0x0425
_COPYRIGHT_RESOURCE_IDS = {0x040A, 0x040B}  # the copyright flag and its URL
# Thumbnails, and copies of the ICC profile, EXIF and XMP.
_STALE_RESOURCE_IDS = {0x0409, 0x040C, 0x040F, EXIF_RESOURCE_ID, 0x0423, XMP_RESOURCE_ID}


class Resource(NamedTuple):
    """A Photoshop image resource. Its `name` is a Pascal string, padded to an even length."""

    data: bytes
    name: bytes = bytes(2)


class Dataset(NamedTuple):
    """An IIM dataset: its record and dataset numbers, its value, and its encoded form."""

    record: int
    number: int
    value: bytes
    encoded: bytes


def parse_resources(data: bytes) -> dict[int, Resource]:
    """Return the resources by identifier, up to the first damaged one."""
    resources = {}
    offset = 0
    while data.startswith(_RESOURCE_SIGNATURE, offset) and offset + 12 <= len(data):
        resource_id = int.from_bytes(data[offset + 4 : offset + 6])
        name_end = offset + 6 + (data[offset + 6] + 2) // 2 * 2
        size = int.from_bytes(data[name_end : name_end + 4])
        end_offset = name_end + 4 + size
        if end_offset > len(data):
            break
        resources[resource_id] = Resource(
            data[name_end + 4 : end_offset], data[offset + 6 : name_end]
        )
        # Some writers omit the padding of odd sizes.
        offset = end_offset if data.startswith(_RESOURCE_SIGNATURE, end_offset) else end_offset + 1
    return resources


def serialize_resources(resources: dict[int, Resource]) -> bytes:
    """Return the inverse of `parse_resources`."""
    parts = []
    for resource_id, (data, name) in resources.items():
        parts += [_RESOURCE_SIGNATURE, resource_id.to_bytes(2), name, len(data).to_bytes(4)]
        parts += [data, bytes(len(data) % 2)]
    return b"".join(parts)


def convert_to_resources(data: bytes) -> bytes:
    """Return well-formed image resources for `data`, which is either resources or bare IIM."""
    if data.startswith(_RESOURCE_SIGNATURE):
        return serialize_resources(parse_resources(data))
    iim = b"".join(dataset.encoded for dataset in parse_datasets(data))
    return serialize_resources({IIM_RESOURCE_ID: Resource(iim)}) if iim else b""


def parse_datasets(iim: bytes) -> list[Dataset]:
    """Return the datasets of an IIM block, up to the first damaged one."""
    datasets: list[Dataset] = []
    offset = 0
    while offset + _DATASET_HEADER.size <= len(iim) and len(datasets) < MAX_DATASET_COUNT:
        marker, record, number, size = _DATASET_HEADER.unpack_from(iim, offset)
        value_offset = offset + _DATASET_HEADER.size
        if size & _EXTENDED_LENGTH_FLAG:
            length_size = size - _EXTENDED_LENGTH_FLAG
            size = int.from_bytes(iim[value_offset : value_offset + length_size])
            value_offset += length_size
        end_offset = value_offset + size
        if marker != _DATASET_MARKER or end_offset > len(iim):
            break
        datasets.append(
            Dataset(record, number, iim[value_offset:end_offset], iim[offset:end_offset])
        )
        offset = end_offset
    return datasets


def filter_resources(data: bytes, metadata_filter: MetadataFilter) -> bytes:
    """Return the image resources and IIM datasets that an export keeps."""
    source = parse_resources(data)
    level = metadata_filter.level
    resources = {
        resource_id: resource
        for resource_id, resource in source.items()
        if (level == "all" and resource_id not in _STALE_RESOURCE_IDS)
        or (level != "none" and resource_id in _COPYRIGHT_RESOURCE_IDS)
    }
    resources.pop(IIM_RESOURCE_ID, None)
    source_iim = source.get(IIM_RESOURCE_ID, Resource(b""))
    datasets = [item for item in parse_datasets(source_iim.data) if _is_kept(item, metadata_filter)]
    if level == "all" or any((item.record, item.number) not in _FORMAT_KEYS for item in datasets):
        iim = b"".join(dataset.encoded for dataset in datasets)
        if iim:
            resources[IIM_RESOURCE_ID] = source_iim._replace(data=iim)
        # A matching digest tells readers that the XMP is up to date, so it must still match.
        if resources.get(_DIGEST_RESOURCE_ID) == _compute_digest(source_iim.data):
            resources[_DIGEST_RESOURCE_ID] = _compute_digest(iim)
    return serialize_resources(resources)


def convert_to_xmp_texts(data: bytes) -> dict[str, list[str]]:
    """Return the IIM values in the image resources `data`, by the names of their XMP fields."""
    texts = defaultdict(list)
    for dataset in parse_datasets(parse_resources(data).get(IIM_RESOURCE_ID, Resource(b"")).data):
        if dataset.record == _APPLICATION_RECORD:
            texts[dataset.number].append(decode_legacy_text(dataset.value))
    dates = texts.pop(_DATE_CREATED, [""])
    if date := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", dates[0]):
        text = "-".join(date.groups())
        times = texts.get(_TIME_CREATED, [""])
        if time := re.fullmatch(r"(\d\d)(\d\d)(\d\d(?:[+-]\d\d)?)(\d\d)?", times[0]):
            text += "T" + ":".join(filter(None, time.groups()))
        texts[_DATE_CREATED] = [text]
    return {XMP_FIELDS[number]: values for number, values in texts.items() if number in XMP_FIELDS}


def decode_legacy_text(data: bytes) -> str:
    """Decode UTF-8, which writers often leave undeclared, or else Windows-1252."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _is_kept(dataset: Dataset, metadata_filter: MetadataFilter) -> bool:
    if (dataset.record, dataset.number) in _FORMAT_KEYS:
        return True
    if dataset.record != _APPLICATION_RECORD:
        return metadata_filter.level == "all" and dataset.record != _OBJECT_DATA_RECORD
    if dataset.number in _LOCATION_NUMBERS and metadata_filter.keep_location:
        return True
    match metadata_filter.level:
        case "all":
            return dataset.number not in _PREVIEW_NUMBERS
        case "default":
            return dataset.number in _CATALOG_NUMBERS
        case "copyright":
            return dataset.number in _COPYRIGHT_NUMBERS
        case "none":
            return False


def _compute_digest(iim: bytes) -> Resource:
    return Resource(hashlib.md5(iim, usedforsecurity=False).digest())
