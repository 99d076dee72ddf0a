"""The entry point of `python -m benchmarks.pcgan_paper`."""

from benchmarks.papers.pcgan import main

if __name__ == "__main__":
    main()
