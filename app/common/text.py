"""Normalization of names that users type: participants, raters, attributes and faces."""

import unicodedata

from app.common.errors import InputError

ALL_FACES = "all"  # the face selector that stands for every face of a photo
_FORBIDDEN_CATEGORIES = ("Cc", "Cs")  # control characters and lone surrogates


def normalize_name(text: str, label: str, max_length: int) -> str:
    """Strip `text`, and collapse each run of whitespace to one space.

    Args:
        text: The name as typed.
        label: The subject of the error message, such as "The rater".
        max_length: The maximum number of characters after normalization.

    Raises:
        InputError: The name is empty, too long, or contains a control character.
    """
    name = " ".join(text.split())
    if not 0 < len(name) <= max_length:
        raise InputError(
            f"{label} needs a name of 1 to {max_length} characters, but it has {len(name)}"
        )
    if any(unicodedata.category(character) in _FORBIDDEN_CATEGORIES for character in name):
        raise InputError(f"{label} needs a name without control characters, but it is {name!r}")
    return name
