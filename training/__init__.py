"""Trains, exports and evaluates model packs."""
