"""Replaces the age rating, so that tests of the under-18 rule need no photo of a minor."""

from app.inference.rating import Rating
from app.inference.region_analyzer import RegionAnalyzer

ADULT_RATING = Rating(45, 38, 53, 0.5)
POSSIBLE_MINOR_RATING = Rating(22, 13, 30, 0.5)
CHILD_RATING = Rating(6, 4, 9, 0.5)

_get_model_rating = RegionAnalyzer.get_rating


def patch_age_rating(monkeypatch, age_rating):
    """Give every face `age_rating`, and keep its other ratings."""

    def get_rating(analyzer, name):
        return age_rating if name == "age" else _get_model_rating(analyzer, name)

    monkeypatch.setattr(RegionAnalyzer, "get_rating", get_rating)
