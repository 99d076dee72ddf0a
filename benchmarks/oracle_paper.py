"""The entry point of `python -m benchmarks.oracle_paper`."""

from benchmarks.papers.oracle_search import main

if __name__ == "__main__":
    main()
