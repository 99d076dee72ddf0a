"""Complete runs: each pipeline loads data, trains its stages in order, and exports a pack."""
