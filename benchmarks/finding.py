"""The entry point of `python -m benchmarks.finding`."""

from benchmarks.accuracy.face_detection import main

if __name__ == "__main__":
    main()
