"""`python -m doctorial` is the `doctorial` command."""

import sys

from doctorial.cli import main

sys.exit(main())
