"""Benchmarks that are run by hand. The modules at this level are their `python -m` entry points."""
