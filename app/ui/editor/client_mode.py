"""The text of client mode, in which the window states no judgment of a face."""

from collections.abc import Iterable

from app.inference.age_policy import Lock
from app.models.manifest import AGE, Attribute

NEUTRAL_TITLES = {
    AGE: "Character",
    "attractiveness": "Refinement",
    "fullness": "Volume",
    "smile": "Expression",
}
REDACTED_MESSAGE = "A slider of this edit is locked. Its card says why, outside client mode."


def get_neutral_title(attribute: Attribute) -> str:
    """Return the slider's label in client mode. Another pack keeps its own, unless adults-only."""
    default_title = "Adjustment" if attribute.adults_only else attribute.title
    return NEUTRAL_TITLES.get(attribute.name, default_title)


def format_neutral_reason(lock: Lock, attribute: Attribute) -> str:
    """Return a replacement for `Lock.format_reason` that does not imply the rated age."""
    title = get_neutral_title(attribute)
    if lock is Lock.AGE_NOT_STATED:
        return f"{title} is for adults only, and needs the person's age."
    return f"{title} is not available with this edit."


def redact_message(message: str, attributes: Iterable[Attribute]) -> str:
    """Return `message`, or `REDACTED_MESSAGE` if it says why one of `attributes` is locked."""
    reasons = (lock.format_reason(attribute) for attribute in attributes for lock in Lock)
    return REDACTED_MESSAGE if any(reason in message for reason in reasons) else message
