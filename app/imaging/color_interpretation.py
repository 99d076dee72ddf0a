"""Interpretation of the color space that a file declares.

Samples stay as they are wherever an ICC profile can describe them in both directions. All others
are converted: Lab, HDR, linear floats, and those with an input-only profile.
"""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.common.arrays import (
    Array,
    FloatArray,
    convert_from_float,
    convert_to_float,
    drop_alpha_channel,
)
from app.imaging import color, colorimetry, libvips
from app.imaging.colorimetry import DISPLAY_P3, SRGB, Primaries, RenderedImage
from app.imaging.decoders.stored_image import (
    COLOR_CHANNEL_COUNTS,
    CodePoints,
    StoredImage,
    UnsupportedImageError,
)
from app.imaging.icc import read_profile_info

MAX_SDR_FLOAT_PEAK = 1.1  # Resampling and sharpening overshoot white by about this much.
MAX_UNTAGGED_FLOAT_MEDIAN = 4

_ILLUMINANT_C = (0.310, 0.316)
_SMPTE_170 = Primaries((0.63, 0.34), (0.31, 0.595), (0.155, 0.07))
# The keys of these tables are the codes of ITU-T H.273, in which 2 is "unspecified".
_PRIMARIES = {
    **dict.fromkeys((0, 1, 2), SRGB),
    4: Primaries((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), _ILLUMINANT_C),
    5: Primaries((0.64, 0.33), (0.29, 0.60), (0.15, 0.06)),
    6: _SMPTE_170,
    7: _SMPTE_170,
    8: Primaries((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _ILLUMINANT_C),
    9: Primaries((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    11: DISPLAY_P3._replace(white=(0.314, 0.351)),
    12: DISPLAY_P3,
    22: Primaries((0.63, 0.34), (0.295, 0.605), (0.155, 0.077)),
}
# None is the sRGB curve. It also stands for BT.709 and its relatives, which define only a camera's
# curve, and which encoders attach to sRGB pixels.
_GAMMAS = {**dict.fromkeys((0, 1, 2, 6, 7, 11, 12, 13, 14, 15)), 4: 2.2, 5: 2.8, 8: 1.0}
_HDR_TRANSFERS: dict[int, tuple[str, Callable[[FloatArray], FloatArray]]] = {
    16: ("PQ", colorimetry.decode_pq),
    18: ("HLG", colorimetry.decode_hlg),
}


@dataclass(frozen=True, eq=False)
class InterpretedColor:
    """Gray or RGB pixels that a `Photo` can hold, and what their conversion involved.

    Attributes:
        pixels: 8-bit or 16-bit values of shape (height, width, channels), with any alpha last.
        profile: Their ICC profile, or None for sRGB.
        cmyk: The stored data of a CMYK file.
        losses: What the file has and `pixels` lack, as noun phrases.
        notices: Warnings, each of which completes a sentence that starts with the path.
    """

    pixels: Array
    profile: bytes | None = None
    cmyk: color.CmykData | None = None
    losses: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


def interpret_color(samples: Array, image: StoredImage) -> InterpretedColor:
    """Interpret the normalized `samples` of `image`.

    Raises:
        UnsupportedImageError: The color space is unknown, or cannot be converted.
    """
    is_float = samples.dtype.kind == "f"
    if is_float and image.color_model in ("lab", "cmyk"):
        raise UnsupportedImageError(
            f"it has floating-point {image.color_model.upper()} samples, which are not supported"
        )
    if image.color_model == "lab":
        return _convert_lab(samples, image.lab_white)

    profile = image.profile or None
    info = read_profile_info(profile) if profile else None
    channel_count = COLOR_CHANNEL_COUNTS[image.color_model]
    if profile and info and (channel_count, info.channel_count) == (1, 3):
        # Converting a photo to gray often leaves its RGB profile, whose curves still apply.
        if color.differs_from_srgb(profile, 3):
            rgb_samples = samples[..., [0, 0, *range(samples.shape[2])]]
            return interpret_color(rgb_samples, copy.replace(image, color_model="rgb"))
        return interpret_color(samples, copy.replace(image, profile=None))
    if profile and (not info or info.channel_count != channel_count):
        result = interpret_color(samples, copy.replace(image, profile=None))
        notice = "has an ICC profile that is damaged or for another color model, and was ignored"
        return copy.replace(result, notices=(*result.notices, notice))

    is_input_only = bool(info and info.is_input_only)
    if image.color_model == "cmyk":
        cmyk = color.CmykData(samples, profile or color.get_builtin_profile("cmyk"))
        pixels = libvips.convert_from_vips(color.convert_cmyk_to_srgb(cmyk))
        if is_input_only:
            return _describe_input_profile_conversion(pixels)
        return InterpretedColor(pixels, color.get_builtin_profile("srgb"), cmyk)

    for code_points in (image.code_points, info and info.code_points):
        if code_points and code_points[1] in _HDR_TRANSFERS:
            return _convert_hdr(samples, CodePoints(*code_points))
    if is_float:
        return _convert_float(samples, image, profile)
    if is_input_only:
        colors = color.convert_to_srgb(drop_alpha_channel(samples), profile, 8 * samples.itemsize)
        return _describe_input_profile_conversion(_append_alpha(colors, samples))
    if not profile and image.code_points:
        profile = _create_profile(image.code_points, is_gray=image.color_model == "gray")
    return InterpretedColor(samples, profile)


def _describe_input_profile_conversion(pixels: Array) -> InterpretedColor:
    return InterpretedColor(
        pixels,
        color.get_builtin_profile("srgb"),
        losses=("the original color profile",),
        notices=("has an input-only ICC profile, and was converted to sRGB",),
    )


def _get_primaries(code_points: CodePoints) -> Primaries:
    if code_points.primaries not in _PRIMARIES:
        raise UnsupportedImageError(
            f"its color primaries, CICP code {code_points.primaries}, are not supported"
        )
    return _PRIMARIES[code_points.primaries]


def _create_profile(code_points: CodePoints, *, is_gray: bool) -> bytes | None:
    """Return the ICC profile for standard-range code points, or None if they denote sRGB."""
    if code_points.transfer not in _GAMMAS:
        raise UnsupportedImageError(
            f"its transfer function, CICP code {code_points.transfer}, is not supported"
        )
    gamma = _GAMMAS[code_points.transfer]
    primaries = SRGB if is_gray else _get_primaries(code_points)
    if primaries == SRGB and gamma is None:
        return None
    return colorimetry.create_profile(primaries, gamma, is_gray=is_gray)


def _convert_lab(samples: Array, white: colorimetry.Chromaticity) -> InterpretedColor:
    to_linear = functools.partial(colorimetry.convert_lab_to_linear, white=white)
    rendered = colorimetry.render_linear_light(
        samples[..., :3], to_linear, samples.dtype.type, is_hdr=False
    )
    pixels = _append_alpha(rendered.pixels, samples)
    return InterpretedColor(pixels, rendered.profile, losses=("Lab color",))


def _convert_hdr(samples: Array, code_points: CodePoints) -> InterpretedColor:
    transfer_name, decode_signal = _HDR_TRANSFERS[code_points.transfer]
    to_srgb = colorimetry.compute_conversion_matrix(_get_primaries(code_points))

    def convert_to_linear(rows: Array) -> FloatArray:
        signal = rows.clip(0, 1) if rows.dtype.kind == "f" else convert_to_float(rows)
        return decode_signal(np.broadcast_to(signal, (*rows.shape[:2], 3))) @ to_srgb

    rendered = colorimetry.render_linear_light(
        drop_alpha_channel(samples), convert_to_linear, np.uint16, is_hdr=True
    )
    return _describe_tone_mapping(rendered, samples, transfer_name)


def _describe_tone_mapping(rendered: RenderedImage, samples: Array, kind: str) -> InterpretedColor:
    return InterpretedColor(
        _append_alpha(rendered.pixels, samples),
        rendered.profile,
        losses=("HDR range",),
        notices=(f"is HDR ({kind}), and was tone-mapped to standard range",),
    )


def _convert_float(samples: Array, image: StoredImage, profile: bytes | None) -> InterpretedColor:
    """Convert floats, in which 1 is white, to 16 bits."""
    import imagecodecs  # noqa: PLC0415 - few files pay for this import

    colors = drop_alpha_channel(samples)
    brightness = colorimetry.select_probe_pixels(colors).max(axis=-1)
    median, peak = np.percentile(brightness, [50, colorimetry.PEAK_PERCENTILE])
    is_hdr = bool(peak > MAX_SDR_FLOAT_PEAK)
    if not profile and median > MAX_UNTAGGED_FLOAT_MEDIAN:
        raise UnsupportedImageError(
            f"it has floating-point samples with a median of {median:.4g} and no ICC profile, so "
            "the value of white is unknown"
        )
    is_gray = colors.shape[2] == 1
    source_profile = profile or colorimetry.create_profile(
        SRGB, 1.0 if is_hdr else None, is_gray=is_gray
    )
    linear_profile = colorimetry.create_profile(SRGB, 1.0)

    def convert_to_linear(rows: Array) -> FloatArray:
        rows = np.ascontiguousarray(rows[..., 0] if is_gray else rows)
        return imagecodecs.cms_transform(
            rows, source_profile, linear_profile, outcolorspace="rgb", outdtype=np.float32
        )

    losses = ("floating-point precision",)
    # A linear profile is replaced, because an 8-bit export with it would have banded shadows.
    is_linear = convert_to_linear(np.full((2, 2, colors.shape[2]), 0.5, np.float32)).mean() > 0.4
    if is_hdr or is_linear:
        rendered = colorimetry.render_linear_light(
            colors, convert_to_linear, np.uint16, is_hdr=is_hdr
        )
        if rendered.is_tone_mapped:
            return _describe_tone_mapping(rendered, samples, "floating-point")
        pixels = _append_alpha(rendered.pixels, samples)
        return InterpretedColor(pixels, rendered.profile, losses=losses)
    result = interpret_color(convert_from_float(samples, np.uint16), image)
    notices = result.notices
    if not profile:
        notices += ("has floating-point samples and no ICC profile, and was read as sRGB",)
    return copy.replace(result, losses=result.losses + losses, notices=notices)


def _append_alpha(colors: Array, samples: Array) -> Array:
    """Return `colors` with the alpha channel of `samples`, if they have one."""
    alpha = samples[..., drop_alpha_channel(samples).shape[2] :]
    if not alpha.size:
        return colors
    opacity = alpha if alpha.dtype.kind == "f" else convert_to_float(alpha)
    return np.dstack([colors, convert_from_float(opacity, colors.dtype.type)])
