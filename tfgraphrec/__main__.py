"""`python -m tfgraphrec`."""

import sys

from tfgraphrec.cli import main

if __name__ == "__main__":
    sys.exit(main())
