"""Metadata of image files: reading it, selecting what an export keeps, and embedding it.

libvips encodes only the pixels and the ICC profile. It would rebuild EXIF through libexif, which
drops unknown tags, and it omits comments, extended XMP and unknown chunks.
"""
