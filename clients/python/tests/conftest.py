"""The tests use the package in this tree, and the kevald in $KEVAL_BUILD as a private daemon."""

import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("KEVAL_BUILD", PACKAGE.parents[1] / "build")).resolve()

for name in ("KEVAL_SERVER", "KEVAL_TOKEN", "KEVAL_DB", "KEVAL_CACERT"):
    os.environ.pop(name, None)
os.environ["PATH"] = f"{BUILD}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(PACKAGE)
sys.path.insert(0, str(PACKAGE))

# Triton's own functions, such as tl.sum, read this once, when it is first imported.
if not Path("/dev/nvidiactl").exists():
    os.environ["TRITON_INTERPRET"] = "1"
