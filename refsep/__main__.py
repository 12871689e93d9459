import sys

from refsep.cli import main

sys.exit(main())
