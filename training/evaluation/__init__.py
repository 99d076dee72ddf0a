"""Scores ratings and edits on held-out rows, through the application's own inference."""
