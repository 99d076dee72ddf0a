"""The command table of `python -m training`."""

import argparse
from collections.abc import Sequence
from typing import Protocol

from training.cli import check, evaluate, merge, train
from training.cli.options import PROGRAM


class Command(Protocol):
    """A module that implements one command. Its docstring is the command's description."""

    USAGE_EXAMPLES: dict[str, str]  # what follows the program's name, and what that does

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Declare the command's arguments."""

    def run_command(self, arguments: argparse.Namespace) -> None:
        """Run the command, and raise a `FacedialError` if it fails."""


DEFAULT_COMMAND: Command = train
COMMANDS: dict[str, Command] = {"evaluate": evaluate, "merge": merge, "check": check}


def parse_arguments(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    """Return the command that `argv` selects, and its arguments.

    A recipe and a command's name share the first position, which argparse's subparsers cannot do.
    """
    if argv and argv[0] in COMMANDS:
        command = COMMANDS[argv[0]]
        parser = argparse.ArgumentParser(f"{PROGRAM} {argv[0]}", description=command.__doc__)
        argv = argv[1:]
    else:
        command = DEFAULT_COMMAND
        parser = argparse.ArgumentParser(
            PROGRAM,
            description=command.__doc__,
            epilog=_format_usage_examples(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    command.add_arguments(parser)
    return command, parser.parse_args(argv)


def _format_usage_examples() -> str:
    lines = [
        f"  {PROGRAM} {example:<21} {purpose}"
        for command in (DEFAULT_COMMAND, *COMMANDS.values())
        for example, purpose in command.USAGE_EXAMPLES.items()
    ]
    return "\n".join(["examples:", *lines])
