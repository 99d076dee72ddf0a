"""The declarations that libvips reads from the header of a JPEG, PNG or WebP file."""

from typing import BinaryIO

import pyvips

from app.common.arrays import IntegerImage
from app.imaging import libvips
from app.imaging.decoders.stored_image import (
    StoredImage,
    infer_alpha_index,
    infer_color_model,
    require_supported_size,
)


def open_with_loader(file: BinaryIO, loader_name: str, **options: object) -> pyvips.Image:
    """Read the header of `file` with the named libvips loader, and check the size that it states.

    Naming the loader keeps libvips from choosing one for Ultra HDR, which needs a sound gain map.
    """
    file.seek(0)
    source = pyvips.Source.new_from_descriptor(file.fileno())
    image = pyvips.Operation.call(f"{loader_name}_source", source, access="sequential", **options)
    require_supported_size(image.width, image.height)
    return image


def create_stored_image(header: pyvips.Image, samples: IntegerImage) -> StoredImage:
    """Return `samples` with the color model, the profile and the orientation of `header`."""
    is_cmyk = header.interpretation == "cmyk"
    return StoredImage(
        samples=samples,
        color_model="cmyk" if is_cmyk else infer_color_model(samples),
        alpha_index=None if is_cmyk else infer_alpha_index(samples),
        profile=libvips.get_blob_field(header, libvips.PROFILE_FIELD),
        orientation=header.get("orientation") if header.get_typeof("orientation") else 1,
    )
