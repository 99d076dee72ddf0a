"""The entry point of `python -m benchmarks.people`."""

from benchmarks.accuracy.people import main

if __name__ == "__main__":
    main()
