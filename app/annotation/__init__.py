"""Collects the pairwise comparisons and triplets from which packs are trained."""
