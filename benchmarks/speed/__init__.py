"""Run times and peak memory, each compared with a baseline or a lower bound."""
