"""The inference and pair selection of a search. This package handles no pixels or models."""
