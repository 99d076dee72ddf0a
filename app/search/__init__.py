"""Preference search: estimates the image a person has in mind from pairwise choices."""
