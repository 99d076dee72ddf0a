"""Writers of one image in many formats, bit depths, color profiles and orientations."""

from functools import partial

import numpy as np
import pillow_heif
import pyvips
import tifffile
from PIL import ExifTags, Image, ImageOps

from app.imaging import color

XYZ_TO_SRGB = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570)
INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # Every other orientation is its own inverse.


def write_with_vips(image, path, profile_name=None, bit_depth=8, **options):
    vips_image = pyvips.Image.new_from_array(np.asarray(image), interpretation="srgb")
    if profile_name:
        vips_image = vips_image.icc_transform(profile_name, input_profile="srgb", depth=bit_depth)
    vips_image.write_to_file(path, **options)


def write_with_pillow(image, path, mode="RGB", **options):
    image.convert(mode).save(path, **options)


def write_with_orientation(image, path, orientation):
    """Store transposed pixels, with the orientation tag that makes them upright."""
    tagged_image = image.copy()
    inverse_orientation = INVERSE_ORIENTATIONS.get(orientation, orientation)
    tagged_image.getexif()[ExifTags.Base.Orientation] = inverse_orientation
    stored_image = Image.fromarray(np.asarray(ImageOps.exif_transpose(tagged_image)))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if path.suffix == ".heic":
        heif = pillow_heif.from_pillow(stored_image)
        heif.save(path, exif=exif.tobytes(), quality=90, chroma=444)
    elif path.suffix == ".tif":
        stored_image.save(path, exif=exif)
    else:
        stored_image.save(path, exif=exif, quality=98)


def write_high_depth_heic(image, path):
    pixels = np.asarray(image).astype(np.uint16) * 257
    heif = pillow_heif.from_bytes("RGB;16", image.size, pixels.tobytes())
    heif.save(path, quality=90, chroma=444)


def write_camera_adobe_rgb(image, path):
    """Declare Adobe RGB in EXIF and embed no profile, as cameras do."""
    srgb = np.asarray(image).astype(np.uint16) * 257
    pixels = color.convert_from_srgb(srgb, color.read_adobe_rgb_profile())
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    Image.fromarray(np.rint(pixels / 257).astype(np.uint8)).save(path, exif=exif, quality=98)


def write_bayer_dng(image, path):
    """Simulate a sensor with sRGB primaries, at twice the size so that demosaicing loses little."""
    enlarged_image = image.resize((2 * image.width, 2 * image.height), Image.Resampling.LANCZOS)
    srgb = np.asarray(enlarged_image) / 255
    linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    rows, columns = np.indices(linear.shape[:2])
    mosaic = np.rint(65535 * linear[rows, columns, rows % 2 + columns % 2]).astype(np.uint16)
    rationals = [term for value in XYZ_TO_SRGB for term in (round(value * 10_000), 10_000)]
    tags = [
        (271, "s", 0, "Maker"),  # Make
        (33432, "s", 0, "Public domain"),  # Copyright
        (33421, "H", 2, (2, 2)),  # CFARepeatPatternDim
        (33422, "B", 4, (0, 1, 1, 2)),  # CFAPattern
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50721, "2i", 9, rationals),  # ColorMatrix1
        (50728, "2I", 3, (1, 1) * 3),  # AsShotNeutral
        (50778, "H", 1, 21),  # CalibrationIlluminant1: D65
    ]
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags, metadata=None)


WRITERS = {
    "plain.JPEG": partial(write_with_pillow, quality=97, progressive=True),
    "plain.webp": partial(write_with_pillow, quality=97),
    "plain.avif": partial(write_with_vips, Q=95, effort=0),
    "10-bit.avif": partial(
        write_with_vips, profile_name="srgb", bit_depth=16, Q=95, effort=0, bitdepth=10
    ),
    "10-bit.HEIC": write_high_depth_heic,
    "alpha.png": partial(write_with_pillow, mode="RGBA"),
    "p3.jpg": partial(write_with_vips, profile_name="p3", Q=98),
    "p3-16.png": partial(write_with_vips, profile_name="p3", bit_depth=16),
    "широкий 16.tiff": partial(write_with_vips, profile_name="p3", bit_depth=16),
    "adobe.jpg": write_camera_adobe_rgb,
    "cmyk.jpg": partial(write_with_vips, profile_name="cmyk", Q=98),
    "cmyk-16.tif": partial(write_with_vips, profile_name="cmyk", bit_depth=16),
    **{
        f"orientation-{orientation}.jpg": partial(write_with_orientation, orientation=orientation)
        for orientation in range(1, 9)
    },
    **{
        f"orientation-7.{suffix}": partial(write_with_orientation, orientation=7)
        for suffix in ("png", "tif", "webp", "heic")
    },
}
