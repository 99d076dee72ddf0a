"""XMP packets: parsing within limits, and serialization."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from app.imaging.metadata.record import MetadataLimitError

VIPS_FIELD = "xmp-data"
MAX_DEPTH = 100
MAX_NODE_COUNT = 1_000_000
MAX_PACKET_SIZE = 64 * 2**20
# Names are held as `prefix:name` with these prefixes, which some readers need.
NAMESPACES = {
    "xml": "http://www.w3.org/XML/1998/namespace",
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "darktable": "http://darktable.sf.net/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "expressionmedia": "http://ns.microsoft.com/expressionmedia/1.0/",
    "photomechanic": "http://ns.camerabits.com/photomechanic/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "mwg-coll": "http://www.metadataworkinggroup.com/schemas/collections/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
}

_PREFIXES_BY_URI = {uri: prefix for prefix, uri in NAMESPACES.items()} | {
    "http://ns.microsoft.com/photo/1.0": "MicrosoftPhoto"
}
_ARRAY_TYPES = {
    "dc:title": "Alt",
    "dc:description": "Alt",
    "dc:rights": "Alt",
    "exif:UserComment": "Alt",
    "xmpRights:UsageTerms": "Alt",
    "dc:creator": "Seq",
    "dc:subject": "Bag",
    "photoshop:SupplementalCategories": "Bag",
    "Iptc4xmpCore:SubjectCode": "Bag",
}
_INVALID_XML_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PACKET_HEADER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
_PACKET_TRAILER = '<?xpacket end="w"?>'
_EMPTY_PACKET = re.compile(rb"(?:<\?[^<>]*+>|[\s\0]++)*+")  # space that a camera reserved
_FEED_SIZE = 2**16


@dataclass
class XmpPacket:
    """The top-level fields of XMP metadata.

    Attributes:
        fields: The fields by their names, such as `dc:rights`.
        namespaces: The URIs of the prefixes that are not in `NAMESPACES`.
        root_attributes: The attributes of `x:xmpmeta`, such as the name of the writing toolkit.
        about: The URI of the described resource, which is usually empty.
        is_damaged: Whether a source packet was not well-formed, and was skipped.
    """

    fields: dict[str, Element] = field(default_factory=dict)
    namespaces: dict[str, str] = field(default_factory=dict)
    root_attributes: dict[str, str] = field(default_factory=dict)
    about: str = ""
    is_damaged: bool = False

    def set_texts(self, name: str, texts: Sequence[str]) -> None:
        """Set a field to `texts` if its schema makes it a list, or else to the first of them."""
        element = Element(name)
        texts = [_INVALID_XML_CHARACTERS.sub("", text) for text in texts]
        match _ARRAY_TYPES.get(name):
            case None:
                element.text = texts[0]
            case "Alt":
                items = SubElement(element, "rdf:Alt")
                SubElement(items, "rdf:li", {"xml:lang": "x-default"}).text = texts[0]
            case array_type:
                items = SubElement(element, f"rdf:{array_type}")
                for text in texts:
                    SubElement(items, "rdf:li").text = text
        self.fields[name] = element

    def remove_properties(self, is_removed: Callable[[str, str], object]) -> None:
        """Remove each property, at any depth, for whose name and text `is_removed` is true."""
        root = Element("rdf:Description")
        root.extend(self.fields.values())
        for element in root.iter():
            element[:] = [child for child in element if not is_removed(child.tag, child.text or "")]
            element.attrib = {
                name: text for name, text in element.items() if not is_removed(name, text)
            }
        self.fields = {element.tag: element for element in root}


class _PacketBuilder:
    """An `XMLParser` target that enforces the limits, and abbreviates the names."""

    def __init__(self, packet: XmpPacket) -> None:
        self._packet = packet
        self._prefixes = _PREFIXES_BY_URI | {uri: name for name, uri in packet.namespaces.items()}
        self._builder = ElementTree.TreeBuilder()
        self._depth = 0
        self._node_count = 0
        self.data = self._builder.data
        self.root: Element | None = None

    def doctype(self, *_: object) -> None:
        raise ElementTree.ParseError("XMP allows no document type, which could define entities")

    def start_ns(self, prefix: str, uri: str) -> None:
        if uri not in self._prefixes:
            prefix = prefix or "ns"
            while prefix in NAMESPACES or prefix in self._packet.namespaces:
                prefix += str(len(self._prefixes))
            self._prefixes[uri] = prefix
            self._packet.namespaces[prefix] = uri

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._node_count += 1 + len(attributes)
        if self._depth > MAX_DEPTH:
            raise MetadataLimitError(f"its XMP is nested more than {MAX_DEPTH} levels deep")
        if self._node_count > MAX_NODE_COUNT:
            raise MetadataLimitError(f"its XMP has more than {MAX_NODE_COUNT:,} nodes")
        attributes = {self._abbreviate_name(name): text for name, text in attributes.items()}
        self._builder.start(self._abbreviate_name(tag), attributes)

    def end(self, tag: str) -> None:
        self._depth -= 1
        element = self._builder.end(self._abbreviate_name(tag))
        if self._depth == 0:
            self.root = element

    def _abbreviate_name(self, name: str) -> str:
        uri, _, local_name = name.rpartition("}")
        return f"{self._prefixes[uri[1:]]}:{local_name}" if uri else local_name


def parse_xmp(*sources: bytes | None) -> XmpPacket:
    """Merge serialized packets, of which later ones override the fields of earlier ones.

    Raises:
        MetadataLimitError: A packet exceeds `MAX_DEPTH`, `MAX_NODE_COUNT` or `MAX_PACKET_SIZE`.
    """
    packet = XmpPacket()
    for source in filter(None, sources):
        root = _parse_tree(source, packet)
        if root is None:
            packet.is_damaged |= not _EMPTY_PACKET.fullmatch(source)
            continue
        if root.tag == "x:xmpmeta":
            packet.root_attributes |= root.attrib
        for rdf in root.iter("rdf:RDF"):
            for description in rdf:
                packet.about = description.get("rdf:about") or packet.about
                for name, text in description.items():
                    SubElement(description, name).text = text
                packet.fields |= {
                    element.tag: element
                    for element in description
                    if _get_prefix(element.tag) not in ("", "rdf", "xml")
                }
    return packet


def serialize_xmp(packet: XmpPacket, names: Iterable[str] | None = None) -> bytes | None:
    """Return a packet of the named fields, by default all, or None if there is none."""
    elements = [packet.fields[name] for name in (packet.fields if names is None else names)]
    if not elements:
        return None
    root = Element("x:xmpmeta", packet.root_attributes)
    rdf = SubElement(root, "rdf:RDF")
    description = SubElement(rdf, "rdf:Description", {"rdf:about": packet.about})
    description.extend(elements)
    # The prefixes are part of the names, because ElementTree.register_namespace would change the
    # output of every caller in the process.
    prefixes = {_get_prefix(name) for item in root.iter() for name in (item.tag, *item.attrib)}
    for prefix, uri in sorted((NAMESPACES | packet.namespaces).items()):
        if prefix in prefixes and prefix != "xml":
            root.set(f"xmlns:{prefix}", uri)
    return _PACKET_HEADER.encode() + _serialize_element(root) + _PACKET_TRAILER.encode()


def measure_field(element: Element) -> int:
    """Return the size of a field in a serialized packet, in bytes."""
    return len(_serialize_element(element))


def _serialize_element(element: Element) -> bytes:
    # A parser would normalize a literal carriage return to a line feed.
    return ElementTree.tostring(element, encoding="unicode").replace("\r", "&#13;").encode()


def _parse_tree(source: bytes, packet: XmpPacket) -> Element | None:
    """Return the root element, or None if it is damaged. Anything after it is ignored."""
    if len(source) > MAX_PACKET_SIZE:
        raise MetadataLimitError(f"its XMP exceeds {MAX_PACKET_SIZE // 2**20} MB")
    builder = _PacketBuilder(packet)
    parser = ElementTree.XMLParser(target=builder)
    source = source.lstrip()
    try:
        # Expat finishes the data it was fed after a limit is hit, so it is fed in parts.
        for offset in range(0, len(source), _FEED_SIZE):
            parser.feed(source[offset : offset + _FEED_SIZE])
        parser.close()
    except ElementTree.ParseError, LookupError, ValueError:  # The last two name a bad encoding.
        pass
    return builder.root


def _get_prefix(name: str) -> str:
    return name.rpartition(":")[0]
