"""Opens the app: the same as `toolboard ui`."""

import sys

from toolboard.cli import main

if __name__ == "__main__":
    main(["ui", *sys.argv[1:]])
