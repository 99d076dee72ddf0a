"""The use cases that the window, the command line and the Python API share. None imports Qt."""
