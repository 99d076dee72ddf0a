"""The commands of `python -m training`. They import PyTorch only when they run."""
