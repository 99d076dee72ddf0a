"""HEIC, decoded by libheif, and the parts of the HEIF container that AVIF shares."""

from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL.ExifTags import Base

from app.imaging.decoders.stored_image import (
    CodePoints,
    StoredImage,
    UnsupportedImageError,
    infer_alpha_index,
    infer_color_model,
    require_supported_size,
)
from app.imaging.metadata import exif, ifd

type Transformation = tuple[Any, ...]
"""The box type, "irot", "imir" or "clap", followed by its parameters."""

_MAX_FILE_TYPE_BOX_SIZE = 256
_FIRST_TRANSPOSING_ORIENTATION = 5


def decode_image(file: BinaryIO, max_size: int | None) -> StoredImage:
    """Decode the primary image of a HEIC file. libheif applies the container's transformations."""
    container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    if not len(container):
        raise UnsupportedImageError(
            "the HEIF file has no HEVC still image: it is uncompressed, or has another codec"
        )
    image = container[container.primary_index]
    require_supported_size(*image.size)
    samples = np.atleast_3d(np.asarray(image)[:, : image.size[0]]).copy()
    info = get_info(image)
    nclx = info.get("nclx_profile")
    color_model = infer_color_model(samples)
    return StoredImage(
        samples=samples,
        color_model=color_model,
        bit_depth=info["bit_depth"],
        alpha_index=infer_alpha_index(samples),
        matte=0 if image.premultiplied_alpha else None,
        # libheif expands the range only when it converts YCbCr to RGB.
        is_limited_range=bool(nclx and color_model == "gray" and not nclx["full_range_flag"]),
        profile=info.get("icc_profile"),
        code_points=nclx and CodePoints(nclx["color_primaries"], nclx["transfer_characteristics"]),
        orientation=get_remaining_orientation(image),
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        notices=describe_gain_map(file, image),
    )


def get_info(image: pillow_heif.HeifImage) -> dict[str, Any]:
    """Return the properties of `image`, whose declared type is a union of all their types."""
    return image.info


def read_brands(file: BinaryIO) -> bytes:
    """Return the four-letter brands of the file type box, concatenated."""
    file.seek(0)
    header = file.read(_MAX_FILE_TYPE_BOX_SIZE)
    return header[8 : int.from_bytes(header[:4])]


def describe_gain_map(file: BinaryIO, image: pillow_heif.HeifImage) -> tuple[str, ...]:
    """Return a notice if `image` has Apple's gain map, or one of ISO 21496-1."""
    has_apple_gain_map = any("hdrgainmap" in urn for urn in get_info(image).get("aux", ()))
    if has_apple_gain_map or b"tmap" in read_brands(file):
        return ("has an HDR gain map, which an export leaves out",)
    return ()


def get_transformations(image: pillow_heif.HeifImage) -> tuple[Transformation, ...]:
    """Return the container's transformations of `image` in order. No public API lists them."""
    return tuple(image._c_image.transformations)


def get_remaining_orientation(image: pillow_heif.HeifImage) -> int:
    """Return the EXIF orientation if it alone says how to turn `image`, or else 1.

    HEIF lets a reader ignore the tag, but some phones write no rotation into the container.
    """
    if not get_info(image).get("exif") or any(
        box_type == "imir" or (box_type == "irot" and parameter)
        for box_type, parameter, *_ in get_transformations(image)
    ):
        return 1
    tags = exif.parse_exif(get_info(image)["exif"])
    width = ifd.get_integer(tags.capture, Base.ExifImageWidth)
    height = ifd.get_integer(tags.capture, Base.ExifImageHeight)
    # A converter that turned the pixels and copied the tags leaves the two sides swapped.
    is_already_turned = (width - height) * (image.size[0] - image.size[1]) < 0
    if is_already_turned and tags.orientation >= _FIRST_TRANSPOSING_ORIENTATION:
        return 1
    return tags.orientation
