"""The analysis of a study's stored answers, and its report."""
