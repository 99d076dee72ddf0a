"""Take a few steps of each kind of training, export, and compare CUDA with the CPU."""

import argparse

USAGE_EXAMPLES = {"check": "try every kind of training on this machine's GPU"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `check`."""
    parser.add_argument("--cpu", action="store_true", help="continue even without a GPU")


def run_command(arguments: argparse.Namespace) -> None:
    """Print the result of each check, and fail at the first that does not pass."""
    from training.pipelines.device_check import check_libraries, check_pipelines

    print(check_libraries(allow_cpu=arguments.cpu))
    print(*check_pipelines(), "All checks passed.", sep="\n")
