"""The training loop and its infrastructure, independent of any network or dataset."""
