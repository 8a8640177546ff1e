"""`python -m harness` is the `doctorial` command."""

import sys

from harness.cli import main

sys.exit(main())
