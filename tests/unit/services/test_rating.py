import pytest

from app.inference.rating import Rating
from app.services.rating import truncate_rating


@pytest.mark.parametrize(("value", "expected"), [(17.999, 17.99), (0.29, 0.29), (18.0, 18.0)])
def test_rating_is_rounded_down_to_hundredths(model_set, value, expected):
    rating = truncate_rating(Rating(value, value, value, 0.5), model_set.packs["age"].attribute)
    assert rating == Rating(expected, expected, expected, 0.5)
