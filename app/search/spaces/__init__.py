"""The search spaces. `factory.SPACE_TYPES` is their registry."""
