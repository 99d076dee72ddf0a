"""The schema of training recipes, and their loading. Nothing here imports PyTorch."""
