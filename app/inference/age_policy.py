"""The under-18 rule. Editing, rating, search, annotation and training all take it from here.

An adults-only attribute is neither rated nor edited on a face that may be under `ADULT_AGE`, either
before or after the edit. `classify_age` decides from the predictive distribution of the age rating,
because its point estimate is 18 or more for half of the faces aged 13 to 17.
"""

import math
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from app.inference.rating import Rating
from app.models.manifest import AGE, Attribute, Scale

ADULT_AGE = 18
# Both are probabilities of being under `ADULT_AGE`. They were chosen on the validation rows of
# `python -m benchmarks.age_lock`: repeat it whenever the shipped age pack changes.
MAX_ADULT_PROBABILITY = 0.03
MIN_CHILD_PROBABILITY = 0.9
INTERVAL_HALF_WIDTH_IN_SIGMAS = 1.645  # of a normal distribution's 90% interval


class AgeClass(Enum):
    """What the age rating of a face allows."""

    ADULT = auto()
    POSSIBLE_MINOR = auto()  # locked until the person's age is stated
    CHILD = auto()  # locked regardless of any stated age


class Lock(Enum):
    """The cause of a lock. The value completes the sentence of `format_reason`."""

    CHILD = "is clearly a child's. A stated age does not unlock it."
    AGE_NOT_STATED = f"may be under {ADULT_AGE}."
    MINOR_START = f"is taken to be under {ADULT_AGE}. If it is an adult's, correct its age."
    MINOR_TARGET = f"is edited to look under {ADULT_AGE}."

    def format_reason(self, attribute: Attribute) -> str:
        """Return the message that tells the user why `attribute` is locked."""
        return f"{attribute.title} is for adults only, and this face {self.value}"


def compute_minor_probability(age_rating: Rating, age_scale: Scale) -> float:
    """Return the probability that the rated face is under `ADULT_AGE`.

    The predictive distribution is normal on the Elo scale, to which `age_scale` maps the rating
    back. Its σ is taken from the 90% interval, so it includes the pack's conformal calibration.
    """
    ages = [age_rating.low, age_rating.value, age_rating.high, ADULT_AGE]
    low, mean, high, boundary = np.interp(ages, age_scale.values, age_scale.ratings).tolist()
    # The interval is symmetric on the Elo scale, unless an end of the scale clamps one bound.
    sigma = max(mean - low, high - mean) / INTERVAL_HALF_WIDTH_IN_SIGMAS
    if sigma == 0:  # the whole interval is beyond an end of the scale
        return float(np.heaviside(boundary - mean, 0.5))
    return math.erfc((mean - boundary) / (sigma * math.sqrt(2))) / 2


def classify_age(age_rating: Rating, age_scale: Scale) -> AgeClass:
    """Return the class of a face from its rating by the age pack whose scale is `age_scale`."""
    probability = compute_minor_probability(age_rating, age_scale)
    if probability <= MAX_ADULT_PROBABILITY:
        return AgeClass.ADULT
    if probability >= MIN_CHILD_PROBABILITY:
        return AgeClass.CHILD
    return AgeClass.POSSIBLE_MINOR


def is_adult(age: float) -> bool:
    """Return whether a known `age`, in years, is at least `ADULT_AGE`."""
    return age >= ADULT_AGE


def find_lock(
    age_class: AgeClass, start_age: float, target_age: float, *, is_stated: bool
) -> Lock | None:
    """Return why a face's adults-only attributes are locked, or None if they are not.

    Args:
        age_class: The result of `classify_age`.
        start_age: The age of the unedited face, in years.
        target_age: The age to which the face is edited, in years.
        is_stated: Whether the user gave `start_age` for this one face.
    """
    if age_class is AgeClass.CHILD:
        return Lock.CHILD
    if age_class is AgeClass.POSSIBLE_MINOR and not is_stated:
        return Lock.AGE_NOT_STATED
    if not is_adult(start_age):
        return Lock.MINOR_START
    if not is_adult(target_age):
        return Lock.MINOR_TARGET
    return None


def round_rating(attribute: Attribute, value: float) -> float:
    """Round `value` to the slider's precision and range. A minor's age stays under `ADULT_AGE`."""
    rounded = round(value, attribute.decimals)
    if attribute.name == AGE and not is_adult(value):
        rounded = min(rounded, _get_max_minor_age(attribute))
    return float(min(max(rounded, attribute.min_value), attribute.max_value))


def get_min_target(attribute: Attribute, edited_attributes: Iterable[Attribute]) -> float:
    """Return the lowest target of `attribute` at which none of `edited_attributes` is locked."""
    if attribute.name == AGE and any(other.adults_only for other in edited_attributes):
        return max(attribute.min_value, ADULT_AGE)
    return attribute.min_value


def get_lock_breakpoints(attribute: Attribute) -> tuple[float, ...]:
    """Return the adjacent values of `attribute` between which other sliders lock, if it has any."""
    if attribute.name != AGE:
        return ()
    return _get_max_minor_age(attribute), ADULT_AGE


def sort_age_first(names: Iterable[str]) -> list[str]:
    """Return `names` in their order, but with age first, because it decides which are locked."""
    return sorted(names, key=lambda name: name != AGE)


def _get_max_minor_age(age_attribute: Attribute) -> float:
    return ADULT_AGE - 10.0**-age_attribute.decimals
