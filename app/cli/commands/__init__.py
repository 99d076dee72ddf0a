"""One module for each command, registered in `app.cli.parser.COMMANDS`.

Each module defines `add_arguments(parser)` and `run_command(arguments)`, which returns the exit
code. `facedial --help` imports all of them, so they import libraries inside their functions only.
"""
