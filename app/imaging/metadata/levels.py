"""The metadata levels of an export."""

from typing import Literal, NamedTuple, get_args

type MetadataLevel = Literal["default", "all", "copyright", "none"]

METADATA_LEVELS: tuple[MetadataLevel, ...] = get_args(MetadataLevel.__value__)


class MetadataFilter(NamedTuple):
    """Which metadata an export keeps. No level keeps a preview, which would show the unedited face.

    Attributes:
        level: "default" keeps the known catalog and capture fields, except serial numbers and the
            camera owner's name. It is an allow-list, because an unknown field can hold a location.
            "all" keeps every field, and "copyright" only the creator and the rights.
        keep_location: Whether the location is added to what `level` keeps.
    """

    level: MetadataLevel = "default"
    keep_location: bool = False
