"""The entry point of `python -m benchmarks.study_report`."""

from benchmarks.accuracy.study_report import main

if __name__ == "__main__":
    main()
