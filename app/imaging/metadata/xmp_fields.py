"""The XMP fields that each metadata level keeps, and the marker of an edit."""

import re

from app.imaging.metadata.levels import MetadataFilter
from app.imaging.metadata.xmp import XmpPacket

SOURCE_TYPE_FIELD = "Iptc4xmpExt:DigitalSourceType"
_SOURCE_TYPE_PREFIX = "http://cv.iptc.org/newscodes/digitalsourcetype/"
EDITED_SOURCE_TYPE = f"{_SOURCE_TYPE_PREFIX}compositeWithTrainedAlgorithmicMedia"
GENERATED_SOURCE_TYPE = f"{_SOURCE_TYPE_PREFIX}trainedAlgorithmicMedia"

_COPYRIGHT_FIELDS = re.compile(
    r"dc:(rights|creator)|(xmpRights|cc):.*|tiff:(Artist|Copyright)|Iptc4xmpCore:CreatorContactInfo"
    r"|photoshop:(Credit|Source|AuthorsPosition)"
    r"|plus:(Copyright.*|ImageCreator|Licensor|DataMining|OtherConstraints|Version)"
)
_CATALOG_FIELDS = re.compile(
    r"(dc|xmp|xmpRights|cc|plus|photoshop|Iptc4xmpCore|Iptc4xmpExt|exif|exifEX|aux|lr|digiKam"
    r"|mediapro|expressionmedia|photomechanic|MicrosoftPhoto|MP|mwg-coll|mwg-kw|mwg-rs|GPano):.*"
    r"|tiff:(Make|Model|Artist|Copyright|ImageDescription|Software|DateTime)"
    r"|acdsee:(author|caption|categories|collections|datetime|keywords|notes|rating|tagged)"
    r"|xmpDM:(pick|good)|xmpMM:(OriginalDocumentID|PreservedFileName)|darktable:colorlabels"
)
_LOCATION_PROPERTIES = re.compile(
    r"(exif|exifEX):GPS.*|photoshop:(City|State|Country)|dc:coverage"
    r"|Iptc4xmp(Core|Ext):(Location.*|Sublocation|City|ProvinceState|Country.*|WorldRegion)"
    r"|(mediapro|expressionmedia):Location"
)
# Identifiers of the equipment and its owner, and editing records that hold file paths or the text
# of hidden layers.
_PRIVATE_PROPERTIES = re.compile(
    r".*:(Camera|Body|Lens|Internal)?SerialNumber|(aux|exif|exifEX):(Camera)?OwnerName"
    r"|exif:MakerNote|photoshop:(DocumentAncestors|History|TextLayers)|digiKam:ImageHistory"
)
# These describe the source's encoding, which the output may not share.
_ENCODING_FIELDS = re.compile(
    r"dc:format|exif:(Pixel.Dimension|NativeDigest)"
    r"|photoshop:(ColorMode|ICCProfile|LegacyIPTCDigest|EmbeddedXMPDigest|SidecarForExtension)"
)
# Previews, and references to data after the image, which is not copied.
_STALE_PROPERTIES = re.compile(
    r"xmp:Thumbnails|GImage:.*|xmpNote:HasExtendedXMP|Container:Directory|hdrgm:.*"
    r"|GCamera:(MotionPhoto|MicroVideo).*"
)
_BASE64_JPEG_PREFIX = "/9j/"
_DEPTH_MAP_PREFIX = "GDepth:"


def filter_fields(packet: XmpPacket, metadata_filter: MetadataFilter) -> None:
    """Remove from `packet` the properties that an export does not keep."""
    packet.remove_properties(_is_stale)
    if metadata_filter.level == "all":
        return
    packet.root_attributes = {}
    packet.about = ""
    packet.fields = {
        name: element
        for name, element in packet.fields.items()
        if _is_field_kept(name, metadata_filter)
    }
    # A structure, such as an image region, can hold a location of its own.
    packet.remove_properties(
        lambda name, _: (
            _PRIVATE_PROPERTIES.fullmatch(name)
            or (not metadata_filter.keep_location and _LOCATION_PROPERTIES.fullmatch(name))
        )
    )


def mark_as_edited(packet: XmpPacket) -> None:
    """Declare that a trained model edited the image."""
    element = packet.fields.get(SOURCE_TYPE_FIELD)
    source_type = None if element is None else element.get("rdf:resource", element.text)
    # An edit must not relabel a fully generated image as partly photographic.
    if source_type != GENERATED_SOURCE_TYPE:
        packet.set_texts(SOURCE_TYPE_FIELD, [EDITED_SOURCE_TYPE])


def set_upright_size(packet: XmpPacket, width: int, height: int) -> None:
    """Update those orientation and size fields that are present."""
    for name, value in (
        ("tiff:Orientation", 1),
        ("tiff:ImageWidth", width),
        ("tiff:ImageLength", height),
        ("exif:PixelXDimension", width),
        ("exif:PixelYDimension", height),
    ):
        if name in packet.fields:
            packet.set_texts(name, [str(value)])


def _is_stale(name: str, text: str) -> bool:
    is_jpeg = text.lstrip().startswith(_BASE64_JPEG_PREFIX) and not name.startswith(
        _DEPTH_MAP_PREFIX
    )
    return is_jpeg or bool(_STALE_PROPERTIES.fullmatch(name))


def _is_field_kept(name: str, metadata_filter: MetadataFilter) -> bool:
    if name == SOURCE_TYPE_FIELD:
        return True
    if _LOCATION_PROPERTIES.fullmatch(name):
        return metadata_filter.keep_location
    if metadata_filter.level == "default":
        return bool(_CATALOG_FIELDS.fullmatch(name) and not _ENCODING_FIELDS.fullmatch(name))
    return metadata_filter.level == "copyright" and bool(_COPYRIGHT_FIELDS.fullmatch(name))
