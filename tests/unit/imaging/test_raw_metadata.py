"""The metadata of each RAW container, and of XMP sidecars."""

import io
import struct
from datetime import datetime
from types import SimpleNamespace

import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffTags import RATIONAL

from app.imaging.decoding import read_photo
from app.imaging.encoding import ExportOptions, write_photo
from app.imaging.metadata import exif, raw
from tests.support.image_files import write_bayer_dng
from tests.support.metadata import create_xmp, read_xmp_values
from tests.support.raw_containers import RAW_CONTAINERS

LIBRAW_REPORT = SimpleNamespace(
    other=SimpleNamespace(
        iso_speed=102_400.0,
        shutter_speed=0.004,
        aperture=2.8,
        focal_length=0.0,
        timestamp=datetime(2020, 1, 2, 3, 4, 5),
        artist="Zoë",
    ),
    lens=SimpleNamespace(model="50mm"),
)


@pytest.mark.parametrize("name", RAW_CONTAINERS)
def test_container_tags_are_completed_from_libraw(name):
    libraw_exif = raw.create_exif_from_raw(LIBRAW_REPORT)
    block = raw.read_metadata(io.BytesIO(RAW_CONTAINERS[name]), libraw_exif).exif
    tags = Image.Exif()
    tags.load(block)
    capture_tags = tags.get_ifd(IFD.Exif)
    assert (tags[Base.Make], tags[Base.Model]) == ("Maker", "Model 1")
    assert tags[Base.Artist].encode("latin-1").decode() == "Zoë"
    assert capture_tags[Base.FNumber] == (pytest.approx(2.8) if name == "crw" else 8)
    assert capture_tags[Base.ExposureTime] == pytest.approx(0.004)
    assert capture_tags[Base.ISOSpeedRatings] == 0xFFFF
    assert capture_tags[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
    assert Base.FocalLength not in capture_tags
    assert exif.parse_exif(block).capture[Base.ExposureTime].field_type == RATIONAL


@pytest.mark.parametrize("sidecar_name", ["in.xmp", "in.XMP", "in.dng.xmp"])
def test_sidecar_overrides_the_xmp_inside_a_raw_file(tmp_path, sidecar_name):
    path = tmp_path / "in.dng"
    write_bayer_dng(Image.new("RGB", (32, 32), "gray"), path)
    packet = create_xmp("<xap:Rating>1</xap:Rating><xap:Label>Red</xap:Label>")
    with tifffile.TiffFile(path, mode="r+") as file:
        tag = file.pages.first.tags["Software"].overwrite(packet, dtype=1)
        file.filehandle.seek(tag.offset)
        file.filehandle.write(struct.pack(f"{file.byteorder}H", Base.XMLPacket))
    sidecar = create_xmp("<xap:Rating>5</xap:Rating><crs:Exposure2012>+2</crs:Exposure2012>")
    (tmp_path / sidecar_name).write_bytes(b"\xef\xbb\xbf" + sidecar)

    write_photo(read_photo(path), tmp_path / "out.tif", ExportOptions(metadata="all"))
    values = read_xmp_values(tmp_path / "out.tif")
    assert (values["Rating"], values["Label"]) == ("5", "Red")
    assert "Exposure2012" not in values
