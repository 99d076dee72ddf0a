"""`facedial animate`: save one slider's sweep as an animation."""

import argparse

from app.cli.options import add_sweep_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `facedial animate`."""
    add_sweep_arguments(parser)


def run_command(arguments: argparse.Namespace) -> int:
    """Save the animation, and return the exit code."""
    from app.cli.sweep_export import export_sweep
    from app.services.sweep import save_animation

    export_sweep(arguments, save_animation)
    return 0
