"""`python -m genx_metric` is the `genx` command."""

import sys

from genx_metric.cli import main

if __name__ == "__main__":
    sys.exit(main())
