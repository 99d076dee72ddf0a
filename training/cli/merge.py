"""Join several raters' answers, and report their agreement."""

import argparse
from pathlib import Path

USAGE_EXAMPLES = {"merge FILE... -o CSV": "join several raters' answers"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `merge`."""
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="a file for them all")
    parser.add_argument("--overwrite", action="store_true", help="allow replacing that file")


def run_command(arguments: argparse.Namespace) -> None:
    """Print the agreement, and write the joined answers. This needs no PyTorch."""
    from app.annotation.agreement import compute_agreement
    from app.annotation.csv_format import write_comparisons_csv
    from app.annotation.loading import read_comparison_files
    from app.common.output_policy import validate_output_path

    output_path = arguments.output
    if output_path:
        validate_output_path(output_path, arguments.files, overwrite=arguments.overwrite)
    answers = read_comparison_files(arguments.files)
    print(f"{len(answers):,} answers. {compute_agreement(answers)}")
    if output_path:
        row_count = write_comparisons_csv(output_path, answers)
        print(f"Wrote {row_count:,} rows to {output_path}")
