"""Conversion between a photo's color space and sRGB, which the models and the display use."""

import functools
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyvips

from app.common.arrays import Array, IntegerImage, convert_from_float
from app.common.paths import ADOBE_RGB_PROFILE_PATH
from app.imaging.libvips import (
    INTERPRETATIONS,
    PROFILE_FIELD,
    convert_from_vips,
    convert_to_vips,
    set_blob_field,
    suspend_operation_cache,
)

SRGB_TOLERANCE = 2  # in 8-bit levels


class CmykData(NamedTuple):
    """The stored pixels, of shape (height, width, 4 or 5), and the ICC profile of a CMYK photo."""

    pixels: IntegerImage
    profile: bytes


@functools.cache
def get_builtin_profile(name: Literal["srgb", "p3", "cmyk"]) -> bytes:
    """Return one of the ICC profiles that libvips includes."""
    return bytes(pyvips.Operation.call("profile_load", name))


@functools.cache
def read_adobe_rgb_profile() -> bytes:
    """Return an ICC profile with the primaries and the gamma of Adobe RGB, which libvips lacks."""
    return ADOBE_RGB_PROFILE_PATH.read_bytes()


@suspend_operation_cache
def convert_to_srgb(pixels: IntegerImage, profile: bytes | None, bit_depth: int) -> Array:
    """Convert pixels to three channels of sRGB. The result may be `pixels` itself.

    Args:
        pixels: Gray or RGB pixels without alpha, of shape (height, width, 1 or 3).
        profile: Their ICC profile, or None for sRGB.
        bit_depth: The bits per channel of the result: 8 or 16.
    """
    if profile and pixels.shape[2] == 1:
        return _create_gray_table(profile, 8 * pixels.itemsize, bit_depth)[pixels[..., 0]]
    if profile:
        image = convert_to_vips(pixels, profile)
        return convert_from_vips(image.icc_transform("srgb", embedded=True, depth=bit_depth))
    if pixels.shape[2] == 3 and 8 * pixels.itemsize == bit_depth:
        return pixels
    return convert_from_vips(convert_to_vips(pixels).colourspace(INTERPRETATIONS[3, bit_depth]))


@suspend_operation_cache
def convert_from_srgb(pixels: IntegerImage, profile: bytes) -> Array:
    """Convert 16-bit sRGB pixels to 16-bit pixels in the color space of the ICC `profile`."""
    return convert_from_vips(_transform_from_srgb(convert_to_vips(pixels), profile, 16))


@functools.lru_cache(16)
def differs_from_srgb(profile: bytes, channel_count: int) -> bool:
    """Return whether converting from `profile` to sRGB changes a color by over `SRGB_TOLERANCE`.

    Most photos carry one of the many profiles that are equivalent to sRGB, and need no conversion.

    Args:
        profile: An ICC profile. A damaged one counts as sRGB, as it does in other programs.
        channel_count: 1 for gray, or 3 for RGB.
    """
    grid = np.indices((6,) * channel_count, np.uint8).reshape(channel_count, 1, -1).T
    probe_colors = grid * np.uint8(51)
    try:
        converted_colors = convert_to_srgb(probe_colors, profile, 8)
    except pyvips.Error, RuntimeError, ValueError:
        return False
    return bool(np.abs(converted_colors.astype(int) - probe_colors).max() > SRGB_TOLERANCE)


def convert_cmyk_to_srgb(cmyk: CmykData) -> pyvips.Image:
    """Return the photo in sRGB, at its own bit depth."""
    bit_depth = 8 * cmyk.pixels.itemsize
    return _create_cmyk_image(cmyk).icc_transform("srgb", embedded=True, depth=bit_depth)


def apply_edit_to_cmyk(edited_srgb: pyvips.Image, cmyk: CmykData) -> pyvips.Image:
    """Return the CMYK photo with the edit that `edited_srgb` shows.

    Only the difference is converted, so that unedited pixels keep their original separation.
    """
    original = _create_cmyk_image(cmyk)
    bit_depth = 8 * cmyk.pixels.itemsize
    after = _transform_from_srgb(edited_srgb, cmyk.profile, bit_depth)
    before = _transform_from_srgb(convert_cmyk_to_srgb(cmyk), cmyk.profile, bit_depth)
    return (original + (after - before)).cast(original.format).copy(interpretation="cmyk")


@functools.lru_cache(8)
def _create_gray_table(profile: bytes, input_bit_depth: int, output_bit_depth: int) -> Array:
    """Return the sRGB color of each gray level. libvips would interpolate 33 of them."""
    import imagecodecs  # noqa: PLC0415 - few files pay for this import

    levels = np.linspace(0, 1, 2**input_bit_depth, dtype=np.float32).reshape(16, -1)
    colors = imagecodecs.cms_transform(levels, profile, get_builtin_profile("srgb"))
    dtype = np.uint8 if output_bit_depth == 8 else np.uint16
    return convert_from_float(colors.reshape(-1, 3), dtype)


def _create_cmyk_image(cmyk: CmykData) -> pyvips.Image:
    image = pyvips.Image.new_from_array(cmyk.pixels, interpretation="cmyk").copy()
    set_blob_field(image, PROFILE_FIELD, cmyk.profile)
    return image


def _transform_from_srgb(image: pyvips.Image, profile: bytes, bit_depth: int) -> pyvips.Image:
    with tempfile.TemporaryDirectory() as directory:
        profile_path = Path(directory, "profile.icc")  # An output profile must be a file.
        profile_path.write_bytes(profile)
        return image.icc_transform(str(profile_path), input_profile="srgb", depth=bit_depth)
