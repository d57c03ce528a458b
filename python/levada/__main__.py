"""`python -m levada`, for where the command is not on PATH."""

import sys

from levada._command import main

if __name__ == "__main__":
    sys.exit(main())
