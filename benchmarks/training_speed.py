"""The entry point of `python -m benchmarks.training_speed`."""

from benchmarks.speed.training_step import main

if __name__ == "__main__":
    main()
