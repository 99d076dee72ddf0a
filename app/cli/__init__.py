"""The `facedial` command line: a command table, and one module for each command."""
