"""Decoding and encoding of image files, with their bit depth, color profile and metadata."""
