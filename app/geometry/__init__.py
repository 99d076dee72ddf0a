"""Affine transforms, rectangles and resampling.

In pixel coordinates, x points right, y points down, and pixel (0, 0) spans 0 to 1 on both axes.
"""
