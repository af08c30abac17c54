"""`python -m tfzsl`."""

import sys

from tfzsl.cli.main import main

sys.exit(main())
