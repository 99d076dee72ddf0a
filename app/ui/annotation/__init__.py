"""The Compare page, which collects the comparisons that a pack is trained from."""
