"""What asv sees. The measuring is done by the plain scripts one folder up."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
