"""`facedial strip`: save one slider's sweep as a strip of images."""

import argparse

from app.cli.options import add_sweep_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `facedial strip`."""
    add_sweep_arguments(parser)


def run_command(arguments: argparse.Namespace) -> int:
    """Save the strip, and return the exit code."""
    from app.cli.sweep_export import export_sweep
    from app.services.sweep import save_strip

    export_sweep(arguments, save_strip)
    return 0
