"""The answer to a question about a pair of images."""

from enum import StrEnum


class Choice(StrEnum):
    """The side that a person chose. Answer files store these values."""

    LEFT = "left"
    RIGHT = "right"
    CANT_TELL = "cant_tell"
