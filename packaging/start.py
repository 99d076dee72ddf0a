"""The bundle's entry point."""

import os
import sys

from app.__main__ import main

if __name__ == "__main__":
    # Programs that the window starts, such as a file manager, must not load the bundled libraries.
    if sys.platform == "linux":
        os.environ["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH_ORIG", "")
    sys.exit(main())
