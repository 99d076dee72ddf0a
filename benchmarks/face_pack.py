"""The entry point of `python -m benchmarks.face_pack`."""

from benchmarks.accuracy.face_search_pack import main

if __name__ == "__main__":
    main()
