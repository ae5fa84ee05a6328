import sys

from robustnlp.cli import main

sys.exit(main())
