"""The metadata that an export keeps, and the metadata that it removes."""

import struct

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import facedial
from app.imaging.decoding import read_photo
from app.imaging.encoding import write_photo
from tests.support.metadata import read_exif_values, read_xmp_values

COPYRIGHT = "© Zoë"
XMP_PACKET = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:e="http://ns.adobe.com/exif/1.0/"
 xmlns:p="http://ns.adobe.com/photoshop/1.0/" xmlns:g="http://ns.google.com/photos/1.0/image/"
 xmlns:t="http://ns.adobe.com/tiff/1.0/" t:Orientation="6" e:GPSLatitude="29,33N" p:City="Houston"
 g:Data="UNEDITED"><dc:rights><rdf:Alt>
<rdf:li xml:lang="x-default">{COPYRIGHT}</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
EDIT_MARKER = b"digitalsourcetype/compositeWithTrainedAlgorithmicMedia"


@pytest.fixture
def tagged_path(collins_image, tmp_path):
    exif = Image.Exif()
    exif.update(
        {Base.Copyright: COPYRIGHT.encode(), Base.ImageDescription: "A caption", Base.Model: "F5"}
    )
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "1998:10:30 12:00:00",
        Base.FNumber: 2.8,
        IFD.MakerNote: b"UNEDITED",
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (29.0, 33.0, 0.0)}
    path = tmp_path / "in.jpg"
    collins_image.save(path, exif=exif, xmp=XMP_PACKET.encode())
    return path


def insert_jpeg_segment(path, marker, payload):
    content = path.read_bytes()
    header = struct.pack(">BBH", 0xFF, marker, len(payload) + 2)
    path.write_bytes(content[:2] + header + payload + content[2:])


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("keep_location", [False, True])
def test_export_keeps_credit_marks_edit_and_filters_location(
    run_cli, tagged_path, suffix, keep_location
):
    flags = ["--keep-location"] if keep_location else []
    edited_path = tagged_path.with_name(f"out.{suffix}")
    assert run_cli("edit", tagged_path, "-o", edited_path, "--by", "age=20", *flags).exit_code == 0
    # The second export tests that the tags are also read from each format.
    reexported_path = tagged_path.with_name("again.jpg")
    assert run_cli("export", edited_path, "-o", reexported_path, *flags).exit_code == 0

    for path in (edited_path, reexported_path):
        with Image.open(path) as image:
            exif = image.getexif()
            main_tags = dict(exif)
            capture_tags = exif.get_ifd(IFD.Exif)
            gps_tags = exif.get_ifd(IFD.GPSInfo)
        assert main_tags[Base.Copyright].encode("latin-1").decode() == COPYRIGHT
        assert main_tags[Base.ImageDescription] == "A caption"
        assert main_tags[Base.Model] == "F5"
        assert capture_tags[Base.DateTimeOriginal] == "1998:10:30 12:00:00"
        assert float(capture_tags[Base.FNumber]) == 2.8
        assert bool(gps_tags) == keep_location
        packet = read_photo(path).xmp
        assert COPYRIGHT.encode() in packet
        assert EDIT_MARKER in packet
        assert (b"Houston" in packet) == keep_location
        assert (b"29,33N" in packet) == keep_location
        assert b"Orientation" not in packet
        assert b"UNEDITED" not in packet
        assert b"UNEDITED" not in path.read_bytes()


@pytest.mark.slow
def test_command_line_and_python_take_the_metadata_level(run_cli, tagged_path):
    none_path = tagged_path.with_name("none.jpg")
    assert run_cli("export", tagged_path, "-o", none_path, "--metadata", "none").exit_code == 0
    with Image.open(none_path) as image:
        assert [name for name, _ in image.applist] == ["APP0"]

    copyright_path = tagged_path.with_name("copyright.jpg")
    facedial.edit(tagged_path, copyright_path, by={"age": 9}, metadata="copyright")
    content = copyright_path.read_bytes()
    assert content.count(COPYRIGHT.encode()) == 2
    assert EDIT_MARKER in content
    assert b"A caption" not in content


def test_default_options_keep_copyright_and_remove_location(tagged_path):
    output_path = tagged_path.with_name("out.jpg")
    write_photo(read_photo(tagged_path), output_path)
    with Image.open(output_path) as image:
        assert Base.Copyright in image.getexif()
        assert not image.getexif().get_ifd(IFD.GPSInfo)


def test_unedited_export_has_no_edit_marker(tagged_path):
    output_path = tagged_path.with_name("out.jpg")
    write_photo(read_photo(tagged_path), output_path)
    assert EDIT_MARKER not in output_path.read_bytes()


def test_export_removes_exif_thumbnail(collins_image, tmp_path):
    collins_image.resize((40, 40)).save(tmp_path / "thumbnail.jpg", comment="UNEDITED")
    thumbnail = (tmp_path / "thumbnail.jpg").read_bytes()
    first_ifd = struct.pack("<IHI", 8, 0, 14)
    second_ifd = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(thumbnail), 0)
    path = tmp_path / "in.jpg"
    collins_image.save(path)
    insert_jpeg_segment(path, 0xE1, b"Exif\0\0II*\0" + first_ifd + second_ifd + thumbnail)
    photo = read_photo(path)
    assert b"UNEDITED" in photo.exif
    write_photo(photo, tmp_path / "out.jpg")
    assert (tmp_path / "out.jpg").read_bytes().count(b"\xff\xd8\xff") == 1


def test_export_keeps_iptc_captions_without_location(collins_image, tmp_path):
    datasets = {120: "Café".encode("cp1252"), 116: b"NASA", 90: b"Houston"}
    block = b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text for number, text in datasets.items()
    )
    path = tmp_path / "in.jpg"
    collins_image.save(path)
    resource = b"Photoshop 3.0\x008BIM\4\4\0\0" + struct.pack(">I", len(block)) + block
    insert_jpeg_segment(path, 0xED, resource)
    write_photo(read_photo(path), tmp_path / "out.png")
    packet = read_photo(tmp_path / "out.png").xmp.decode()
    assert "Café" in packet
    assert "NASA" in packet
    assert "Houston" not in packet


@pytest.mark.slow
def test_damaged_metadata_does_not_prevent_edit(collins_image, tmp_path, run_cli):
    path = tmp_path / "in.jpg"
    collins_image.save(path, exif=b"Exif\0\0II*\0\xff\xff", xmp=b"<x", icc_profile=b"junk")
    assert run_cli("edit", path, "-o", tmp_path / "out.jpg", "--by", "age=9").exit_code == 0
    assert EDIT_MARKER in (tmp_path / "out.jpg").read_bytes()


@pytest.mark.slow
def test_in_place_save_keeps_all_metadata_whatever_the_level(tagged_path):
    insert_jpeg_segment(tagged_path, 0xE5, b"UNKNOWN")
    expected_tags = read_exif_values(tagged_path)[1:]
    facedial.edit(tagged_path, tagged_path, by={"age": 9}, metadata="none", overwrite=True)
    assert read_exif_values(tagged_path)[1:] == expected_tags
    content = tagged_path.read_bytes()
    assert EDIT_MARKER in content
    assert b"UNKNOWN" in content
    assert b"Houston" in content
    assert "Data" not in read_xmp_values(tagged_path)
