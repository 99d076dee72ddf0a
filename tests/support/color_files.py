"""Writers of one sRGB image in every color space that Facedial reads.

The color science here is written from the standards, or left to Little CMS and scikit-image, so
that it shares no code with the application.
"""

import io
import struct
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import imagecodecs
import numpy as np
import pillow_heif
import pyvips
import tifffile
from PIL import ExifTags, Image
from skimage.color import rgb2lab

SRGB_TO_BT2020 = np.array(  # ITU-R BT.2087
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)
BT2020_PROFILE = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.329), primaries=(0.708, 0.292, 0.17, 0.797, 0.131, 0.046), gamma=2
)
# Each function turns upright pixels into those that a file with that EXIF orientation stores.
STORE_WITH_ORIENTATION = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: partial(np.rot90, k=2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: partial(np.rot90, k=-1),
}


class FileKind(NamedTuple):
    """A writer `(path, 8-bit sRGB pixels, orientation)`, and its error in 8-bit levels."""

    write: Callable
    tolerance: float = 0
    has_orientation: bool = True
    notice: str = ""


def decode_srgb(pixels):
    values = pixels / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def quantize_samples(values, bit_depth):
    dtype = np.uint8 if bit_depth <= 8 else np.uint16 if bit_depth <= 16 else np.uint32
    return np.rint(np.clip(values, 0, 1) * (2**bit_depth - 1)).astype(dtype)


def scale_to(bit_depth):
    return lambda pixels: quantize_samples(pixels / 255, bit_depth)


def encode_pq(linear, bit_depth):
    power = (linear @ SRGB_TO_BT2020.T * 203 / 10_000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return quantize_samples(signal, bit_depth)


def encode_hlg(linear, bit_depth):
    display = linear @ SRGB_TO_BT2020.T * 203 / 1000 + 1e-12
    scene = display * (display @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return quantize_samples(np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic), bit_depth)


def convert_to_pq(bit_depth):
    return lambda pixels: encode_pq(decode_srgb(pixels), bit_depth)


def convert_to_hlg(bit_depth):
    return lambda pixels: encode_hlg(decode_srgb(pixels), bit_depth)


def convert_to_profile(profile, dtype=np.uint16):
    """Return a conversion by Little CMS. Floats avoid the precision loss of its integer paths."""

    def convert_pixels(pixels):
        values = np.ascontiguousarray(pixels / 255, np.float32)
        values = imagecodecs.cms_transform(values, imagecodecs.cms_profile("srgb"), profile)
        return (
            values
            if dtype is np.float32
            else quantize_samples(values, 8 * np.dtype(dtype).itemsize)
        )

    return convert_pixels


def convert_to_lab(bit_depth, *, is_d50=False, is_signed=True):
    def convert_pixels(pixels):
        lab = rgb2lab(pixels)
        if is_d50:
            profiles = map(imagecodecs.cms_profile, ("srgb", "lab4"))
            lab = imagecodecs.cms_transform(np.ascontiguousarray(pixels), *profiles, outdtype="f4")
        lightness = quantize_samples(lab[..., :1] / 100, bit_depth)
        chroma = np.rint((lab[..., 1:] + (0 if is_signed else 128)) * 2 ** (bit_depth - 8))
        return np.dstack([lightness, chroma.astype(int).astype(lightness.dtype)])

    return convert_pixels


def append_selection(pixels):
    return np.dstack([pixels, np.zeros_like(pixels[..., 0])])


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def create_input_profile(gamma):
    """Return a scanner's profile for sRGB primaries, with only a table towards XYZ."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    to_xyz = [[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]]
    curve = quantize_samples(np.linspace(0, 1, 256) ** gamma, 16)
    values = [256, 2, *np.tile(curve, 3), *np.rint(corners @ to_xyz * 32768).flat, *[0, 65535] * 3]
    table = b"mft2\0\0\0\0\3\3\2\0" + (np.eye(3) * 65536).astype(">i4").tobytes()
    table += np.array(values, ">u2").tobytes()
    header = bytearray(imagecodecs.cms_profile("adobergb")[:128])
    header[:4] = struct.pack(">I", 144 + len(table))
    header[12:16] = b"scnr"
    return bytes(header) + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def create_png_chunk(chunk_type, content):
    checksum = zlib.crc32(chunk_type + content)
    return struct.pack(">I", len(content)) + chunk_type + content + struct.pack(">I", checksum)


def write_pillow(path, pixels, orientation, **options):
    Image.fromarray(pixels).save(path, exif=create_exif(orientation), **options)


def write_png(path, pixels, orientation, **chunks):
    content = imagecodecs.png_encode(pixels, level=1)
    chunks["eXIf"] = create_exif(orientation)[6:]
    extra = b"".join(create_png_chunk(name.encode(), value) for name, value in chunks.items())
    path.write_bytes(content[:33] + extra + content[33:])


def write_tiff(path, pixels, orientation, photometric="rgb", extratags=(), **options):
    if options.get("planarconfig") == "separate":
        pixels = np.moveaxis(pixels, -1, 0)
    extratags = [(274, "H", 1, orientation), *extratags]
    tifffile.imwrite(path, pixels, photometric=photometric, extratags=extratags, **options)


def write_ycbcr_tiff(path, pixels, orientation):
    ycbcr = np.asarray(Image.fromarray(pixels).convert("YCbCr"))
    write_tiff(path, ycbcr, orientation, "ycbcr", subsampling=(1, 1), compression="lzw")


def write_heic(path, pixels, orientation, *, is_exif_only=False, **options):
    mode = {1: "L", 3: "RGB"}[pixels.shape[2]] + (";16" if pixels.itemsize == 2 else "")
    options |= {"quality": -1, "chroma": 444, "enc_params": {"preset": "ultrafast"}}
    buffer = io.BytesIO()
    heif = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    heif.save(buffer, exif=create_exif(1 if is_exif_only else orientation), **options)
    path.write_bytes(buffer.getvalue().replace(create_exif(1), create_exif(orientation)))


def write_avif(path, pixels, orientation, **options):
    path.write_bytes(imagecodecs.avif_encode(pixels, speed=10, **options))


def write_jpegxl(path, pixels, orientation, **options):
    path.write_bytes(imagecodecs.jpegxl_encode(pixels, effort=1, **options))


def write_psd(path, pixels, orientation=1, *, mode=3, profile=b"", is_rle=False, layers=b""):
    height, width, channel_count = pixels.shape
    header = struct.pack(
        ">4sH6xHIIHH", b"8BPS", 1, channel_count, height, width, 8 * pixels.itemsize, mode
    )
    resources = b""
    if profile:
        resources = b"8BIM\x04\x0f\0\0" + struct.pack(">I", len(profile)) + profile
        resources += bytes(len(profile) % 2)
    planes = np.moveaxis(pixels, -1, 0).astype(pixels.dtype.newbyteorder(">"))
    rows = [row.tobytes() for plane in planes for row in plane]
    if is_rle:
        rows = list(map(imagecodecs.packbits_encode, rows))
        rows.insert(0, np.array([len(row) for row in rows], ">u2").tobytes())
    sections = [struct.pack(">I", len(section)) + section for section in (b"", resources, layers)]
    path.write_bytes(b"".join([header, *sections, struct.pack(">H", is_rle), *rows]))


def define_kind(write, convert=np.asarray, tolerance=0, notice="", **options):
    def write_file(path, pixels, orientation=1):
        stored_pixels = STORE_WITH_ORIENTATION[orientation](convert(pixels))
        write(path, np.ascontiguousarray(stored_pixels), orientation, **options)

    has_orientation = write not in (write_avif, write_jpegxl, write_psd)
    return FileKind(write_file, tolerance, has_orientation, notice)


def raise_to_power(exponent, bit_depth):
    return lambda pixels: quantize_samples(decode_srgb(pixels) ** exponent, bit_depth)


def convert_to_limited_range(pixels):
    return np.rint((16 + pixels * (219 / 255)) * 256).astype(np.uint16)


P3_PROFILE = bytes(pyvips.Operation.call("profile_load", "p3"))
SRGB_PROFILE = imagecodecs.cms_profile("srgb")
LINEAR_PROFILE = imagecodecs.cms_profile("linearrgb")
TO_P3 = convert_to_profile(P3_PROFILE, np.uint8)
TO_LINEAR_FLOAT = convert_to_profile(LINEAR_PROFILE, np.float32)
BT2020_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 70800, 29200, 17000, 79700, 13100, 4600)
HEIC_P3 = {"color_primaries": 12, "transfer_characteristics": 13}
HEIC_PQ = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
HEIC_HLG = HEIC_PQ | {"transfer_characteristics": 18}
AVIF_PQ = {"bitspersample": 12, "primaries": 9, "transfer": 16}
LOSSY = {"tolerance": 2}  # Tolerances are mean absolute errors.
ROUNDED = {"tolerance": 0.6}
PQ = {"tolerance": 1, "notice": "HDR (PQ)"}
HLG = {"tolerance": 1, "notice": "HDR (HLG)"}

FILE_KINDS = {
    "baseline.jfif": define_kind(write_pillow, quality=100, subsampling=0, **LOSSY),
    "progressive.jpg": define_kind(
        write_pillow, quality=100, subsampling=0, progressive=True, **LOSSY
    ),
    "p3.jpg": define_kind(
        write_pillow, TO_P3, quality=100, subsampling=0, icc_profile=P3_PROFILE, **LOSSY
    ),
    "lossless.webp": define_kind(write_pillow, lossless=True, method=0),
    "16-bit.png": define_kind(write_png, scale_to(16), **ROUNDED),
    "srgb-gamma.png": define_kind(write_png, gAMA=struct.pack(">I", 45455)),
    "srgb-over-gamma.png": define_kind(write_png, gAMA=struct.pack(">I", 100_000), sRGB=b"\0"),
    "linear.png": define_kind(
        write_png, raise_to_power(1, 16), gAMA=struct.pack(">I", 100_000), **ROUNDED
    ),
    "gamma-1.8.png": define_kind(
        write_png, raise_to_power(1 / 1.8, 8), gAMA=struct.pack(">I", 55556), **ROUNDED
    ),
    "chromaticities.png": define_kind(
        write_png,
        convert_to_profile(BT2020_PROFILE),
        gAMA=struct.pack(">I", 50_000),
        cHRM=BT2020_CHROMATICITIES,
        **ROUNDED,
    ),
    "p3-cicp.png": define_kind(write_png, TO_P3, cICP=bytes([12, 13, 0, 1]), **ROUNDED),
    "limited.png": define_kind(
        write_png, convert_to_limited_range, cICP=bytes([1, 13, 0, 0]), **ROUNDED
    ),
    "pq.png": define_kind(write_png, convert_to_pq(16), cICP=bytes([9, 16, 0, 1]), **PQ),
    "hlg.png": define_kind(write_png, convert_to_hlg(16), cICP=bytes([9, 18, 0, 1]), **HLG),
    **{
        f"{compression}.tif": define_kind(write_tiff, compression=compression)
        for compression in (
            "none", "lzw", "packbits", "zlib", "zstd", "lzma", "webp", "jpegxl", "jpeg2000", "lerc"
        )
    },
    "jpeg.tif": define_kind(
        write_tiff, compression="jpeg", compressionargs={"level": 100}, subsampling=(1, 1), **LOSSY
    ),
    "ycbcr.tif": define_kind(write_ycbcr_tiff, **LOSSY),
    "tiled-planar-big.tif": define_kind(
        write_tiff, tile=(32, 32), planarconfig="separate", bigtiff=True, byteorder=">"
    ),
    "12-bit.tif": define_kind(write_tiff, scale_to(12), bitspersample=12, **ROUNDED),
    "32-bit.tif": define_kind(write_tiff, scale_to(32), **ROUNDED),
    "selection.tif": define_kind(write_tiff, append_selection, extrasamples=["unspecified"]),
    "lab-d65.tif": define_kind(write_tiff, convert_to_lab(8), photometric="cielab", tolerance=1),
    "lab-photoshop.tif": define_kind(
        write_tiff,
        convert_to_lab(16, is_d50=True),
        photometric="cielab",
        extratags=[(34377, "B", 12, b"8BIM\x04\x0a\0\0\0\0\0\0")],
        **ROUNDED,
    ),
    "float.tif": define_kind(
        write_tiff, lambda pixels: np.float32(pixels / 255), iccprofile=SRGB_PROFILE, **ROUNDED
    ),
    "half-untagged.tif": define_kind(
        write_tiff, lambda pixels: np.float16(pixels / 255), notice="read as sRGB", **ROUNDED
    ),
    "float-linear.tif": define_kind(
        write_tiff, TO_LINEAR_FLOAT, iccprofile=LINEAR_PROFILE, **ROUNDED
    ),
    "scanner.tif": define_kind(
        write_tiff,
        raise_to_power(1 / 1.8, 16),
        iccprofile=create_input_profile(1.8),
        notice="input-only",
        tolerance=1,
    ),
    "rotated.avif": define_kind(write_pillow, quality=100, subsampling="4:4:4", speed=10, **LOSSY),
    "limited.avif": define_kind(
        write_pillow, quality=100, subsampling="4:4:4", speed=10, range="limited", **LOSSY
    ),
    "10-bit.avif": define_kind(write_avif, scale_to(10), bitspersample=10, **ROUNDED),
    "p3-cicp.avif": define_kind(write_avif, TO_P3, primaries=12, transfer=13, **ROUNDED),
    "pq.avif": define_kind(write_avif, convert_to_pq(12), **AVIF_PQ, **PQ),
    "p3-cicp.heic": define_kind(write_heic, TO_P3, **HEIC_P3, **LOSSY),
    "exif-only.heic": define_kind(write_heic, is_exif_only=True, **LOSSY),
    "pq.hif": define_kind(write_heic, convert_to_pq(16), **HEIC_PQ, **(PQ | LOSSY)),
    "hlg.heic": define_kind(write_heic, convert_to_hlg(16), **HEIC_HLG, **(HLG | LOSSY)),
    "lossless.jxl": define_kind(write_jpegxl),
    "12-bit.jxl": define_kind(write_jpegxl, scale_to(12), bitspersample=12, **ROUNDED),
    "p3.jxl": define_kind(write_jpegxl, TO_P3, iccprofile=P3_PROFILE, **ROUNDED),
    "pq.jxl": define_kind(write_jpegxl, convert_to_pq(16), primaries=9, transfer=16, **PQ),
    "rle-selection.psd": define_kind(write_psd, append_selection, is_rle=True),
    "16-bit.psd": define_kind(
        write_psd, convert_to_profile(P3_PROFILE), profile=P3_PROFILE, **ROUNDED
    ),
    "32-bit.psd": define_kind(write_psd, TO_LINEAR_FLOAT, profile=SRGB_PROFILE, **ROUNDED),
    "lab.psd": define_kind(
        write_psd, convert_to_lab(16, is_d50=True, is_signed=False), mode=9, **ROUNDED
    ),
}  # fmt: skip


def read_as_srgb(path):
    """Read a PNG or TIFF export as sRGB levels from 0 to 255, with libpng or libtiff."""
    content = path.read_bytes()
    codec = "png" if path.suffix == ".png" else "tiff"
    pixels = getattr(imagecodecs, f"{codec}_decode")(content)
    with Image.open(path) as image:
        assert image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        profile = image.info.get("icc_profile")
    values = np.float32(pixels / np.iinfo(pixels.dtype).max)
    if profile:
        values = imagecodecs.cms_transform(values, profile, SRGB_PROFILE)
    return np.rint(255 * values.clip(0, 1))
