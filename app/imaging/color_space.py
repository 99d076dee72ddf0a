"""The color spaces of an export. This module imports no library, so that a parser can use it."""

from typing import Literal

# "auto" is "srgb" if the export has a size limit, and otherwise "source".
type ColorSpace = Literal["auto", "source", "srgb"]

COLOR_SPACES: tuple[ColorSpace, ...] = ("auto", "source", "srgb")
