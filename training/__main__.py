"""The entry point of `python -m training`. PyTorch loads only once the arguments are accepted."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from app.common.errors import FacedialError, format_exception_summary
from app.common.logging_config import configure_logging
from training.cli.parser import parse_arguments

EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    command, arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    is_rank_zero = os.environ.get("RANK", "0") == "0"  # the other ranks would repeat its messages
    configure_logging(logging.INFO if is_rank_zero else logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may contain characters that the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command.run_command(arguments)
    except ModuleNotFoundError as error:
        print(f'Training needs {error.name}: pip install ".[train]"', file=sys.stderr)
    except FacedialError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        summary = format_exception_summary(error)
        print(f"Cannot use {error.filename or 'the disk'}: {summary}", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the last checkpoint.", file=sys.stderr)
        return EXIT_INTERRUPTED
    else:
        return 0
    return EXIT_FAILURE


if __name__ == "__main__":
    sys.exit(main())
