"""The entry point of `python -m benchmarks.age_lock`."""

from benchmarks.accuracy.age_lock import main

if __name__ == "__main__":
    main()
