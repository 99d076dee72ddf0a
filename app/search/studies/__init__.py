"""Studies: configured series of searches, with stored answers and CSV export."""
