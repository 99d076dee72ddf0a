"""Face detection, alignment, segmentation and the generators' conditioning maps."""
