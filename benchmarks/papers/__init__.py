"""Reproductions of the experiments in the papers that Facedial builds on."""
