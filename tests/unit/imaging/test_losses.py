"""The content that an in-place save would destroy."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from app.imaging.losses import find_in_place_losses
from tests.support.metadata import (
    append_secondary_image,
    create_segment,
    encode_image,
    insert_segments,
)

JPEG = encode_image(progressive=True)
FRAMES = {"save_all": True, "append_images": [Image.new("RGB", (32, 24), n) for n in (9, 200)]}


def encode_tiff(*page_options):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, bigtiff=True) as writer:
        for options in page_options:
            writer.write(np.zeros((8, 8), np.uint8), **options)
    return buffer.getvalue()


CASES = {
    "plain.jpg": (JPEG + bytes(50), ()),
    "preview.jpg": (append_secondary_image(JPEG, JPEG, attributes=0x010002), ()),
    "stereo.jpg": (append_secondary_image(JPEG, JPEG, attributes=0x020002), ("1 further image",)),
    "motion.jpg": (JPEG + b"\0\0\0\x18ftypmp42\xff\xd9", ("the motion video",)),
    "trailer.jpg": (JPEG + b"SEFT", ("the 4 bytes of data after the image",)),
    "signed.jpg": (
        insert_segments(JPEG, create_segment(0xEB, b"JP..c2pa")),
        ("the Content Credentials",),
    ),
    "bad-xmp.jpg": (encode_image(xmp=b"<x"), ("the unreadable XMP metadata",)),
    "misnamed.jpg": (encode_image(image_format="PNG"), ("the PNG format",)),
    "plain.png": (encode_image(image_format="PNG"), ()),
    "animated.png": (encode_image(image_format="PNG", **FRAMES), ("2 further frames",)),
    "plain.webp": (encode_image(image_format="WEBP"), ()),
    "animated.webp": (encode_image(image_format="WEBP", **FRAMES), ("2 further frames",)),
    "lossless.webp": (
        encode_image(image_format="WEBP", lossless=True),
        ("the lossless compression",),
    ),
    "pages.tif": (encode_image(image_format="TIFF", **FRAMES), ("2 further pages",)),
    "pyramid.tif": (encode_tiff({}, {"subfiletype": 1}), ()),
    "nested.tif": (encode_tiff({"subifds": 1}, {}), ("1 further image",)),
    "layers.tif": (encode_tiff({"extratags": [(37724, 7, 20, bytes(20))]}), ("the layers",)),
}


@pytest.mark.parametrize("name", CASES)
def test_losses_are_named(tmp_path, name):
    content, expected_losses = CASES[name]
    (tmp_path / name).write_bytes(content)
    assert find_in_place_losses(tmp_path / name) == expected_losses
