"""The options and the program name that several commands share."""

import argparse
from pathlib import Path

PROGRAM = "python -m training"


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    """Add `--data`, `--runs` and `--set`."""
    parser.add_argument("--data", type=Path, help="the directory that holds a recipe's datasets")
    parser.add_argument(
        "--runs",
        type=Path,
        default=Path("runs"),
        help="the directory for checkpoints, caches and reports (default: runs)",
    )
    parser.add_argument(
        "--set",
        dest="overrides",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a key of the recipe, as in head.steps=500",
    )
