"""What each metadata level keeps, for every pair of formats, according to Pillow."""

import struct

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from app.common.errors import FileFormatError, InputError
from app.imaging.decoding import read_photo
from app.imaging.encoding import ExportOptions, write_photo
from app.imaging.metadata import xmp, xmp_fields
from app.imaging.metadata.levels import METADATA_LEVELS
from tests.support import metadata as support
from tests.support.metadata import create_segment, create_xmp, read_exif_values, read_xmp_values

OUTPUT_SUFFIXES = ("jpg", "png", "tif", "webp")
PLACEHOLDER = b"#" * 40
UNKNOWN_TAG = 0xEEEE
XMP_BODY = """<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{text}</rdf:li></rdf:Alt></dc:rights>
<lr:hierarchicalSubject><rdf:Bag><rdf:li>Job|Headshots</rdf:li></rdf:Bag></lr:hierarchicalSubject>
<digiKam:TagsList><rdf:Seq><rdf:li>Job/Headshots</rdf:li></rdf:Seq></digiKam:TagsList>
<xap:Label>Red</xap:Label><ps:TransmissionReference>JOB-1</ps:TransmissionReference>
<ext:PersonInImage><rdf:Bag><rdf:li>Sitter</rdf:li></rdf:Bag></ext:PersonInImage>
<ps:City>Houston</ps:City><aux:SerialNumber>SERIAL</aux:SerialNumber><aux:OwnerName>OWNER</aux:OwnerName>
<ext:ImageRegion><rdf:Bag><rdf:li rdf:parseType="Resource"><ext:rId>1</ext:rId>
<ext:LocationShown ext:Sublocation="Houston"/></rdf:li></rdf:Bag></ext:ImageRegion>
<other:Field>UNKNOWN</other:Field><xap:Thumbnails>PREVIEW</xap:Thumbnails>
<other:Picture>/9j/PREVIEW</other:Picture>"""
CATALOG_VALUES = {
    "hierarchicalSubject": "Job|Headshots",
    "TagsList": "Job/Headshots",
    "Label": "Red",
    "TransmissionReference": "JOB-1",
    "PersonInImage": "Sitter",
    "rId": "1",
}


def write_tagged_file(path, text, orientation, byte_order, dpi):
    tags = Image.Exif()
    tags.endian = byte_order
    rights = text.encode().ljust(len(PLACEHOLDER), b".")
    tags[Base.Copyright] = PLACEHOLDER if path.suffix in (".tif", ".avif") else rights
    tags.update({Base.Rating: 4, Base.Orientation: orientation})
    tags.update({Base.XResolution: dpi, Base.YResolution: dpi, Base.ResolutionUnit: 2})
    tags[UNKNOWN_TAG] = "UNKNOWN"
    tags[IFD.Exif] = {
        Base.FNumber: 2.8,
        Base.BodySerialNumber: "SERIAL",
        Base.LensSerialNumber: "SERIAL",
        Base.CameraOwnerName: "OWNER",
    }
    tags[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (29.0, 33.0, 0.0)}
    packet = create_xmp(XMP_BODY.format(text=text))
    image = Image.new("RGB", (32, 24), "gray")
    if path.suffix == ".heic":
        pillow_heif.from_pillow(image).save(path, exif=tags.tobytes(), xmp=packet)
    elif path.suffix == ".tif":
        tags[Base.XMLPacket] = packet
        image.save(path, exif=tags.tobytes())
    else:
        png_info = PngImagePlugin.PngInfo()
        png_info.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
        image.save(path, exif=tags.tobytes(), xmp=packet, pnginfo=png_info)
    if path.suffix in (".tif", ".avif"):  # Pillow writes only ASCII tags to these formats.
        path.write_bytes(path.read_bytes().replace(PLACEHOLDER, rights))


def export_file(source_path, output_name, **options):
    output_path = source_path.with_name(output_name)
    write_photo(read_photo(source_path), output_path, ExportOptions(**options))
    return output_path


@pytest.mark.slow
@pytest.mark.parametrize("source_suffix", [*OUTPUT_SUFFIXES, "heic", "avif"])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    output_suffix=st.sampled_from(OUTPUT_SUFFIXES),
    level=st.sampled_from(METADATA_LEVELS),
    keep_location=st.booleans(),
    text=st.text("aZ©ë写😀", min_size=1, max_size=9),
    orientation=st.integers(1, 8),
    byte_order=st.sampled_from("<>"),
    dpi=st.integers(2, 2400),
)
def test_export_agrees_with_pillow(
    tmp_path_factory,
    source_suffix,
    output_suffix,
    level,
    keep_location,
    text,
    orientation,
    byte_order,
    dpi,
):
    source_path = tmp_path_factory.mktemp("levels") / f"in.{source_suffix}"
    write_tagged_file(source_path, text, orientation, byte_order, dpi)
    path = export_file(
        source_path, f"out.{output_suffix}", metadata=level, keep_location=keep_location
    )

    main_tags, capture_tags, gps_tags = read_exif_values(path)
    values = read_xmp_values(path)
    content = path.read_bytes()
    has_catalog = level in ("default", "all")
    has_location = keep_location or level == "all"
    expected_rights = None if level == "none" else text
    rights = main_tags.get(Base.Copyright, "").encode("latin-1").decode().rstrip(".")
    assert (rights or None) == expected_rights
    assert values.get("rights") == expected_rights
    assert main_tags.get(Base.Orientation, 1) == 1
    assert (main_tags.get(Base.Rating) == 4) == has_catalog
    assert (float(capture_tags.get(Base.FNumber, 0)) == 2.8) == has_catalog
    assert {name: values[name] for name in CATALOG_VALUES if name in values} == (
        CATALOG_VALUES if has_catalog else {}
    )
    if level != "none":
        assert main_tags[Base.XResolution] == dpi
    assert gps_tags.get(GPS.GPSLatitude) == ((29, 33, 0) if has_location else None)
    assert (b"Houston" in content) == has_location
    for value, count in ((b"SERIAL", 3), (b"OWNER", 2), (b"UNKNOWN", 2)):
        assert content.count(value) == (count if level == "all" else 0)
    assert b"PREVIEW" not in content


def test_unknown_level_is_refused():
    with pytest.raises(InputError, match="'some', but must be one of default, all, copyright"):
        ExportOptions(metadata="some")


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_iptc_stays_iim_and_moves_to_xmp(tmp_path, suffix):
    iim = support.create_iim(
        {40: b"Embargo", 55: b"20200102", 60: b"030405+0100", 90: b"Houston", 120: b"Caf\xe9"}
    )
    resources = support.create_resource(0x404, iim) + support.create_resource(0x40C, b"PREVIEW")
    segment = create_segment(0xED, b"Photoshop 3.0\0" + resources)
    (tmp_path / "in.jpg").write_bytes(support.insert_segments(support.encode_image(), segment))
    path = export_file(export_file(tmp_path / "in.jpg", f"all.{suffix}", metadata="all"), "out.jpg")

    assert b"PREVIEW" not in (tmp_path / f"all.{suffix}").read_bytes()
    assert b"Houston" in (tmp_path / f"all.{suffix}").read_bytes()
    assert b"Houston" not in path.read_bytes()
    with Image.open(path) as image:
        assert IptcImagePlugin.getiptcinfo(image)[2, 40] == b"Embargo"
    values = read_xmp_values(path)
    assert values["description"] == "Café"
    assert values["DateCreated"] == "2020-01-02T03:04:05+01:00"


def test_png_texts_are_kept_and_converted(tmp_path):
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text("Copyright", "© Studio")
    png_info.add_text("Comment", "A caption", zip=True)
    png_info.add_itxt("Author", "写真", lang="ja", zip=True)
    png_info.add_text("exif:GPSLatitude", "29")
    png_info.add(b"prIv", b"UNKNOWN")
    path = tmp_path / "in.png"
    path.write_bytes(support.encode_image(image_format="PNG", pnginfo=png_info))

    with Image.open(export_file(path, "out.png")) as image:
        assert image.text == {"Copyright": "© Studio", "Comment": "A caption", "Author": "写真"}
        assert image.private_chunks == []
    with Image.open(export_file(path, "all.png", metadata="all")) as image:
        assert image.text["exif:GPSLatitude"] == "29"
        assert image.private_chunks == [(b"prIv", b"UNKNOWN")]
    with Image.open(export_file(path, "out.jpg")) as image:
        assert image.info["comment"] == b"A caption"
    assert read_xmp_values(tmp_path / "out.jpg")["creator"] == "写真"


def test_level_all_keeps_unknown_segments_and_maker_note_offset(tmp_path):
    preview = support.encode_image(comment="PREVIEW")
    note = b"MAKER" + preview + b"END"
    block = b"II*\0" + struct.pack("<IHHHIII", 8, 1, IFD.Exif, 4, 1, 26, 0)
    block += struct.pack("<HHHIII", 1, IFD.MakerNote, 7, len(note), 300, 0)
    path = tmp_path / "in.jpg"
    path.write_bytes(
        support.insert_segments(
            support.encode_image(comment=b"Caf\xe9"),
            create_segment(0xE1, b"Exif\0\0" + block.ljust(300, b"\0") + note),
            create_segment(0xE5, b"UNKNOWN"),
            create_segment(0xE3, preview),
        )
    )
    with Image.open(export_file(path, "all.jpg", metadata="all")) as image:
        assert image.info["exif"][306:] == b"MAKER" + bytes(len(preview)) + b"END"
        assert ("APP5", b"UNKNOWN") in image.applist
        assert image.info["comment"] == b"Caf\xe9"
    assert b"PREVIEW" not in (tmp_path / "all.jpg").read_bytes()
    assert b"UNKNOWN" not in export_file(path, "out.jpg").read_bytes()


def test_xmp_larger_than_a_segment_survives_jpeg(tmp_path):
    keywords = "".join(f"<rdf:li>keyword {number}</rdf:li>" for number in range(6000))
    body = f"<dc:subject><rdf:Bag>{keywords}</rdf:Bag></dc:subject><xap:Rating>3</xap:Rating>"
    path = tmp_path / "in.webp"
    path.write_bytes(support.encode_image(image_format="WEBP", xmp=create_xmp(body)))
    jpeg_path = export_file(path, "out.jpg")
    assert read_xmp_values(jpeg_path)["Rating"] == "3"
    assert read_xmp_values(export_file(jpeg_path, "out.png"))["subject"].count("keyword") == 6000


@pytest.mark.parametrize("orientation", range(2, 9))
def test_face_regions_follow_the_rotation(tmp_path, orientation):
    pixels = np.zeros((40, 80, 3), np.uint8)
    pixels[4:12, 16:24] = 255
    tags = Image.Exif()
    tags[Base.Orientation] = orientation
    body = """<rs:Regions rdf:parseType="Resource">
    <rs:Area area:x="0.25" area:y="0.2" area:w="0.1" area:h="0.2"/></rs:Regions>
    <MP:RegionInfo MPReg:Rectangle="0.2, 0.1, 0.1, 0.2"/>
    <ext:ImageRegion ext:rbUnit="pixel" ext:rbX="16" ext:rbY="4" ext:rbW="8" ext:rbH="8"/>"""
    path = tmp_path / "in.jpg"
    path.write_bytes(support.encode_image(pixels, exif=tags, xmp=create_xmp(body)))
    with Image.open(export_file(path, "out.png")) as image:
        left, top, right, bottom = image.convert("L").point(lambda level: level > 127).getbbox()
        size = np.array(image.size * 2)
    values = read_xmp_values(tmp_path / "out.png")
    box = np.array([left, top, right - left, bottom - top])
    centered_box = box + np.array([box[2] / 2, box[3] / 2, 0, 0])
    assert np.allclose([float(values[name]) for name in "xywh"], centered_box / size)
    assert np.allclose(np.array(values["Rectangle"].split(","), float), box / size)
    assert [int(values[f"rb{name}"]) for name in "XYWH"] == box.tolist()


def test_deeply_nested_xmp_is_refused(tmp_path):
    path = tmp_path / "deep.jpg"
    path.write_bytes(support.encode_image(xmp=create_xmp("<dc:a>" * 3000 + "</dc:a>" * 3000)))
    with pytest.raises(FileFormatError, match=r"deep\.jpg: its XMP is nested more than 100 levels"):
        read_photo(path)


@pytest.mark.parametrize(
    ("packet", "has_notice"), [(create_xmp("<dc:a>"), True), (b'<?xpacket end="w"?> \0', False)]
)
def test_malformed_xmp_gets_a_notice_and_empty_xmp_does_not(tmp_path, packet, has_notice):
    (tmp_path / "in.jpg").write_bytes(support.encode_image(xmp=packet))
    assert ("malformed XMP" in read_photo(tmp_path / "in.jpg").notice) == has_notice


def test_xmp_uses_conventional_prefixes_and_keeps_unknown_namespaces():
    packet = xmp.parse_xmp(create_xmp('<ps:Credit><dc:Id xmlns:dc="urn:dc">7</dc:Id></ps:Credit>'))
    serialized = xmp.serialize_xmp(packet)
    assert b"<photoshop:Credit>" in serialized
    assert b"<dc:" not in serialized
    assert b'="urn:dc"' in serialized


def test_edit_keeps_source_type_of_generated_image():
    text = xmp_fields.GENERATED_SOURCE_TYPE
    packet = xmp.parse_xmp(create_xmp(f"<ext:DigitalSourceType>{text}</ext:DigitalSourceType>"))
    xmp_fields.mark_as_edited(packet)
    assert packet.fields[xmp_fields.SOURCE_TYPE_FIELD].text == text
