"""Ratings and edit fields from the models, and the rule that restricts them by age."""
