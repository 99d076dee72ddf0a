"""Color spaces that a file declares by numbers, their conversion, and tone mapping.

"Linear" means float32 light in sRGB primaries, where 1 is diffuse white. Values below 0 are
outside the sRGB gamut, and values above 1 are highlights.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.common.arrays import Array, FloatArray, IntegerImage, convert_from_float
from app.imaging import color

type Chromaticity = tuple[float, float]
type LinearConverter = Callable[[Array], FloatArray]

D50 = (0.3457, 0.3585)
D65 = (0.3127, 0.3290)
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
PQ_PEAK_NITS = 10_000
HLG_PEAK_NITS = 1000  # the reference display of ITU-R BT.2100, whose system gamma is 1.2
HLG_SYSTEM_GAMMA = 1.2
TONE_CURVE_KNEE = 0.6  # Linear values up to this one, which includes skin, are unchanged.
PEAK_PERCENTILE = 99.9
GAMUT_TOLERANCE = 0.02  # linear; rounding alone moves saturated sRGB colors this far outside
MAX_OUT_OF_GAMUT_FRACTION = 0.001
PROBE_PIXEL_COUNT = 250_000
CHUNK_PIXEL_COUNT = 250_000

_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_ICC_DATE_FIELD = slice(24, 36)


class Primaries(NamedTuple):
    """The CIE xy chromaticities of an RGB color space."""

    red: Chromaticity
    green: Chromaticity
    blue: Chromaticity
    white: Chromaticity = D65


SRGB = Primaries((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
DISPLAY_P3 = Primaries((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))


class RenderedImage(NamedTuple):
    """Integer RGB pixels, their ICC profile, and whether highlights were compressed."""

    pixels: IntegerImage
    profile: bytes
    is_tone_mapped: bool


@functools.lru_cache(16)
def create_profile(primaries: Primaries, gamma: float | None, *, is_gray: bool = False) -> bytes:
    """Return an ICC profile with the decoding exponent `gamma`, or the sRGB curve if it is None."""
    import imagecodecs  # noqa: PLC0415 - few files pay for this import

    if primaries == DISPLAY_P3 and gamma is None and not is_gray:
        return color.get_builtin_profile("p3")
    profile = bytearray(
        imagecodecs.cms_profile(
            "gray" if is_gray else "rgb",
            whitepoint=primaries.white,
            primaries=None if is_gray else [*primaries.red, *primaries.green, *primaries.blue],
            transferfunction="srgb" if gamma is None else None,
            gamma=gamma,
        )
    )
    # Little CMS writes the current time, which would make two exports of one edit differ.
    profile[_ICC_DATE_FIELD] = color.get_builtin_profile("srgb")[_ICC_DATE_FIELD]
    return bytes(profile)


def compute_conversion_matrix(source: Primaries, target: Primaries = SRGB) -> FloatArray:
    """Return the (3, 3) matrix that converts row vectors of linear RGB from source to target."""
    matrix = _compute_xyz_to_rgb(source.white, target) @ _compute_rgb_to_xyz(source)
    return matrix.T.astype(np.float32)


def decode_pq(signal: FloatArray) -> FloatArray:
    """Convert a PQ signal in [0, 1] to light relative to diffuse white (ITU-R BT.2100)."""
    power = signal ** (32 / 2523)
    ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
    return ratio ** (8192 / 1305) * (PQ_PEAK_NITS / REFERENCE_WHITE_NITS)


def decode_hlg(signal: FloatArray) -> FloatArray:
    """Convert an HLG signal in [0, 1], of shape (..., 3), to light relative to diffuse white."""
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, highlights)
    gain = (scene @ _BT2020_LUMINANCE)[..., None] ** (HLG_SYSTEM_GAMMA - 1)
    return scene * gain * (HLG_PEAK_NITS / REFERENCE_WHITE_NITS)


def convert_lab_to_linear(pixels: IntegerImage, white: Chromaticity) -> FloatArray:
    """Convert CIELAB relative to `white`, whose a and b are offset by half the integer range."""
    max_value = np.iinfo(pixels.dtype).max
    values = pixels.astype(np.float32)
    f_y = (values[..., :1] * (100 / max_value) + 16) / 116
    chroma = values[..., 1:] * (256 / (max_value + 1)) - 128
    f = np.concatenate([f_y + chroma[..., :1] / 500, f_y, f_y - chroma[..., 1:] / 200], axis=-1)
    relative_xyz = np.where(f > 6 / 29, f * f * f, (f - 4 / 29) * (108 / 841))
    matrix = _compute_xyz_to_rgb(white, SRGB) * _convert_to_xyz(white)
    return relative_xyz @ matrix.T.astype(np.float32)


def select_probe_pixels(pixels: Array) -> Array:
    """Return a regular subsample of about `PROBE_PIXEL_COUNT` pixels, for statistics."""
    stride = max(1, int((pixels.shape[0] * pixels.shape[1] / PROBE_PIXEL_COUNT) ** 0.5))
    return pixels[::stride, ::stride]


def render_linear_light(
    pixels: Array, to_linear: LinearConverter, dtype: type[np.uint8 | np.uint16], *, is_hdr: bool
) -> RenderedImage:
    """Convert pixels to sRGB, or to Display P3 if sRGB would clip their colors.

    Args:
        pixels: Values of shape (height, width, channels), without alpha.
        to_linear: Converts any rows of `pixels` to linear light with three channels.
        dtype: The type of the result.
        is_hdr: Whether values above diffuse white are highlights to compress, rather than to clip.
    """
    probe = to_linear(select_probe_pixels(pixels))
    brightness = probe.max(axis=-1)
    peak = float(np.percentile(brightness, PEAK_PERCENTILE)) if is_hdr else 1.0
    is_out_of_gamut = probe.min(axis=-1) < -GAMUT_TOLERANCE * np.maximum(brightness, 1)
    is_wide_gamut = is_out_of_gamut.mean() > MAX_OUT_OF_GAMUT_FRACTION
    to_output = compute_conversion_matrix(SRGB, DISPLAY_P3 if is_wide_gamut else SRGB)
    encoding_table = _create_srgb_encoding_table(np.dtype(dtype))

    height, width = pixels.shape[:2]
    output = np.empty((height, width, 3), dtype)
    row_count = max(1, CHUNK_PIXEL_COUNT // width)
    for top in range(0, height, row_count):
        linear = to_linear(pixels[top : top + row_count]) @ to_output
        if peak > 1:
            linear = _compress_highlights(linear, peak)
        output[top : top + row_count] = encoding_table[convert_from_float(linear, np.uint16)]
    profile = color.get_builtin_profile("p3" if is_wide_gamut else "srgb")
    return RenderedImage(output, profile, peak > 1)


def _compress_highlights(linear: FloatArray, peak: float) -> FloatArray:
    """Map [`TONE_CURVE_KNEE`, `peak`] to [`TONE_CURVE_KNEE`, 1], with Reinhard's extended curve.

    The curve acts on the largest channel and scales all three, which preserves the hue.
    """
    headroom = 1 - TONE_CURVE_KNEE
    red, green, blue = np.moveaxis(linear, -1, 0)
    largest = np.maximum(np.maximum(red, green), np.maximum(blue, TONE_CURVE_KNEE))
    excess = (np.minimum(largest, peak) - TONE_CURVE_KNEE) / headroom
    peak_excess = (peak - TONE_CURVE_KNEE) / headroom
    compressed = excess * (1 + excess / peak_excess**2) / (1 + excess)
    return linear * ((TONE_CURVE_KNEE + headroom * compressed) / largest)[..., None]


@functools.cache
def _create_srgb_encoding_table(dtype: np.dtype[np.uint8 | np.uint16]) -> Array:
    linear = np.linspace(0, 1, 2**16)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return convert_from_float(encoded, dtype.type)


def _convert_to_xyz(chromaticity: Chromaticity) -> FloatArray:
    x, y = chromaticity
    return np.array([x / y, 1, (1 - x - y) / y])


def _compute_rgb_to_xyz(primaries: Primaries) -> FloatArray:
    columns = np.column_stack([_convert_to_xyz(primary) for primary in primaries[:3]])
    return columns * np.linalg.solve(columns, _convert_to_xyz(primaries.white))


def _compute_xyz_to_rgb(white: Chromaticity, target: Primaries) -> FloatArray:
    """Return the matrix from XYZ relative to `white` to `target`, with Bradford adaptation."""
    gains = (_BRADFORD @ _convert_to_xyz(target.white)) / (_BRADFORD @ _convert_to_xyz(white))
    adaptation = np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD)
    return np.linalg.solve(_compute_rgb_to_xyz(target), adaptation)
