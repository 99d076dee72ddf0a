"""The eight EXIF orientations."""

# Maps an EXIF orientation to the steps that make an image upright, in this order: transpose,
# mirror x, mirror y.
ORIENTATION_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
