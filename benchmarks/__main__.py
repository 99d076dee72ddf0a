"""The entry point of `python -m benchmarks`."""

from benchmarks.speed.cli import main

if __name__ == "__main__":
    main()
