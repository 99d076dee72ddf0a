"""The composite image of a Photoshop document, whose structure psd-tools reads."""

import logging
from typing import Any, BinaryIO, Literal

import imagecodecs
import numpy as np
from psd_tools.compression import decode_prediction
from psd_tools.constants import ColorMode, Compression, Resource, Tag
from psd_tools.psd import PSD
from psd_tools.psd.header import FileHeader

from app.common.arrays import Array, convert_to_float
from app.imaging import colorimetry
from app.imaging.decoders.stored_image import (
    COLOR_CHANNEL_COUNTS,
    ColorModel,
    StoredImage,
    UnsupportedImageError,
    require_supported_size,
)

_COLOR_MODELS: dict[ColorMode, ColorModel] = {
    ColorMode.GRAYSCALE: "gray",
    ColorMode.INDEXED: "rgb",
    ColorMode.RGB: "rgb",
    ColorMode.CMYK: "cmyk",
    ColorMode.LAB: "lab",
}
_SAMPLE_TYPES = {8: ">u1", 16: ">u2", 32: ">f4"}
_TRANSPARENCY_TAGS = (
    Tag.SAVING_MERGED_TRANSPARENCY,
    Tag.SAVING_MERGED_TRANSPARENCY16,
    Tag.SAVING_MERGED_TRANSPARENCY32,
)
_MATTE_TOLERANCE = 0.02

# Without a handler, psd-tools's remarks on unknown resources would be printed.
logging.getLogger("psd_tools").addHandler(logging.NullHandler())


def decode_image(file: BinaryIO, max_size: int | None) -> StoredImage:
    """Decode the composite image of a PSD or PSB file."""
    header = FileHeader.read(file)
    require_supported_size(header.width, header.height, header.channels)
    if header.color_mode not in _COLOR_MODELS:
        mode_name = header.color_mode.name.lower()
        raise UnsupportedImageError(f"its Photoshop color mode, {mode_name}, is not supported")
    file.seek(0)
    document = PSD.read(file)
    resources = document.image_resources
    version_info = resources.get_data(Resource.VERSION_INFO)
    if version_info and not version_info.has_composite:
        raise UnsupportedImageError(
            "it has no composite image: save it in Photoshop with Maximize Compatibility"
        )

    color_model = _COLOR_MODELS[header.color_mode]
    samples = _decode_composite(document)
    if header.color_mode == ColorMode.INDEXED:
        palette = np.frombuffer(document.color_mode_data.value, np.uint8).reshape(3, -1).T
        samples = palette[samples[..., 0]]
    elif color_model == "cmyk":
        samples[..., :4] = ~samples[..., :4]
    alpha_index = _find_alpha_index(document, COLOR_CHANNEL_COUNTS[color_model], samples.shape[2])
    profile = resources.get_data(Resource.ICC_PROFILE)
    if header.depth == 32:
        profile = _create_linear_profile(profile, is_gray=color_model == "gray")
    return StoredImage(
        samples=samples,
        color_model=color_model,
        alpha_index=alpha_index,
        matte=_find_matte(samples, color_model, alpha_index),
        profile=profile,
    )


def _decode_composite(document: PSD) -> Array:
    """Return samples of shape (height, width, channels). psd-tools would pad damaged data."""
    header = document.header
    sample_type = np.dtype(_SAMPLE_TYPES[header.depth])
    row_count = header.channels * header.height
    byte_count = row_count * header.width * sample_type.itemsize
    compression = document.image_data.compression
    content: Any = document.image_data.data
    if compression == Compression.RLE:
        row_sizes = np.frombuffer(content, ">u2" if header.version == 1 else ">u4", row_count)
        rows = memoryview(content)[row_sizes.nbytes :][: int(row_sizes.sum())]
        content = imagecodecs.packbits_decode(rows, out=byte_count)
    elif compression != Compression.RAW:
        content = imagecodecs.zlib_decode(content, out=byte_count)
    if len(content) < byte_count:
        raise EOFError(f"the composite image has {len(content)} of {byte_count} bytes")
    if compression == Compression.ZIP_WITH_PREDICTION:
        content = decode_prediction(content, header.width, row_count, header.depth)
    planes = np.frombuffer(content, sample_type, row_count * header.width)
    samples = np.moveaxis(planes.reshape(header.channels, header.height, header.width), 0, -1)
    return samples.astype(sample_type.newbyteorder("="), order="C")


def _find_alpha_index(document: PSD, color_channel_count: int, channel_count: int) -> int | None:
    """Return the first extra channel if the file declares it as transparency, not a selection."""
    layers = document.layer_and_mask_information
    is_declared = (
        (layers.layer_info and layers.layer_info.layer_count < 0)
        or any(tag in (layers.tagged_blocks or ()) for tag in _TRANSPARENCY_TAGS)
        or 0 in (document.image_resources.get_data(Resource.ALPHA_IDENTIFIERS) or ())
    )
    return color_channel_count if is_declared and channel_count > color_channel_count else None


def _find_matte(
    samples: Array, color_model: ColorModel, alpha_index: int | None
) -> Literal[0, 1] | None:
    """Return the level of white if the composite is blended with white, as Photoshop's is.

    Other writers store unblended colors, which can be darker than any blend at their opacity.
    """
    if alpha_index is None:
        return None
    probe = colorimetry.select_probe_pixels(samples)
    if probe.dtype.kind == "u":
        probe = convert_to_float(probe)
    colors = probe[..., :alpha_index]
    darkness = colors if color_model == "cmyk" else 1 - colors
    if (darkness > probe[..., alpha_index, None] + _MATTE_TOLERANCE).any():
        return None
    return 0 if color_model == "cmyk" else 1


def _create_linear_profile(profile: bytes | None, *, is_gray: bool) -> bytes:
    """Return `profile` with gamma 1: 32-bit documents are linear, whatever its curve says."""
    primaries = colorimetry.SRGB
    if profile and (info := imagecodecs.cms_info(profile))["primaries"]:
        red, green, blue = (primary[:2] for primary in info["primaries"])
        primaries = colorimetry.Primaries(red, green, blue, info["whitepoint"][:2])
    return colorimetry.create_profile(primaries, 1.0, is_gray=is_gray)
