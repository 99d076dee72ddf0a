"""Facedial: edit the age, smile and more of faces in photos."""

__version__ = "0.5.0"
