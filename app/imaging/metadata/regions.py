"""Face and image regions in XMP, whose coordinates refer to the stored, unrotated pixels."""

import contextlib
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from app.geometry.orientation import ORIENTATION_STEPS
from app.imaging.metadata.xmp import XmpPacket

REGION_FIELDS = ("mwg-rs:Regions", "MP:RegionInfo", "Iptc4xmpExt:ImageRegion")

_MWG_AREA = ("stArea:x", "stArea:y", "stArea:w", "stArea:h")
_IPTC_AREA = tuple(f"Iptc4xmpExt:rb{suffix}" for suffix in "XYWH")


def orient_regions(packet: XmpPacket, orientation: int, width: int, height: int) -> None:
    """Convert the regions of the MWG, Microsoft and IPTC schemas to upright coordinates.

    Args:
        packet: The metadata, which is modified.
        orientation: The EXIF orientation of the stored pixels, from 1 to 8.
        width: The width of the upright image, in pixels.
        height: The height of the upright image, in pixels.
    """
    is_transposed = ORIENTATION_STEPS[orientation][0]
    for field in (packet.fields[name] for name in REGION_FIELDS if name in packet.fields):
        for element in field.iter():
            _convert_attributes_to_text_elements(element)
        for element in field.iter():
            properties = {child.tag: child for child in element}
            if is_transposed:
                _swap_texts(properties, "stDim:w", "stDim:h")
            if "stArea:x" in properties:
                _orient_properties(properties, _MWG_AREA, orientation, (1, 1), is_centered=True)
            if element.tag == "MPReg:Rectangle":
                with contextlib.suppress(ValueError):
                    area = [float(text) for text in (element.text or "").split(",")]
                    area = _orient_area(area, orientation, (1, 1), is_centered=False)
                    element.text = ", ".join(map(_format_number, area))
            if (unit := properties.get("Iptc4xmpExt:rbUnit")) is not None:
                extent = (width, height) if unit.text == "pixel" else (1, 1)
                radius = properties.get("Iptc4xmpExt:rbRx")
                if radius is not None and is_transposed and extent == (1, 1):
                    with contextlib.suppress(ValueError):  # The radius is relative to the width.
                        radius.text = _format_number(float(radius.text or "") * height / width)
                for point in _find_iptc_points(element):
                    _orient_properties(point, _IPTC_AREA, orientation, extent, is_centered=False)


def _convert_attributes_to_text_elements(element: Element) -> None:
    """Rewrite RDF's shorthand for a structure as child elements."""
    names = [name for name in element.attrib if not name.startswith(("rdf:", "xml:"))]
    for name in names:
        child = Element(name)
        child.text = element.attrib.pop(name)
        element.append(child)
    if names and element.tag != "rdf:Description":
        element.set("rdf:parseType", "Resource")


def _find_iptc_points(boundary: Element) -> list[dict[str, Element]]:
    """Return the properties of a boundary and of each of its polygon's vertices."""
    structures = ({child.tag: child for child in element} for element in boundary.iter())
    return [properties for properties in structures if _IPTC_AREA[0] in properties]


def _swap_texts(properties: dict[str, Element], first_name: str, second_name: str) -> None:
    if first_name in properties and second_name in properties:
        first, second = properties[first_name], properties[second_name]
        first.text, second.text = second.text, first.text


def _orient_properties(
    properties: dict[str, Element],
    names: Sequence[str],
    orientation: int,
    extent: tuple[int, int],
    *,
    is_centered: bool,
) -> None:
    with contextlib.suppress(ValueError):
        area = [float(properties[name].text or "") if name in properties else 0 for name in names]
        area = _orient_area(area, orientation, extent, is_centered=is_centered)
        for name, value in zip(names, area, strict=True):
            if name in properties:
                properties[name].text = _format_number(value)


def _orient_area(
    area: Sequence[float], orientation: int, extent: tuple[int, int], *, is_centered: bool
) -> list[float]:
    """Return (x, y, width, height) in an upright image whose size is `extent`."""
    is_transposed, mirrors_x, mirrors_y = ORIENTATION_STEPS[orientation]
    x, y, width, height = area
    if is_transposed:
        x, y, width, height = y, x, height, width
    if mirrors_x:
        x = extent[0] - (x if is_centered else x + width)
    if mirrors_y:
        y = extent[1] - (y if is_centered else y + height)
    return [x, y, width, height]


def _format_number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").removesuffix(".")
