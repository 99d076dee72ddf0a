"""The entry point of `python -m benchmarks.folder_search`."""

from benchmarks.accuracy.directory_search import main

if __name__ == "__main__":
    main()
