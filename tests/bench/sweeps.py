"""Exhaustive float32 sweeps of the C library's functions, loaded as a plugin.

python3 tests/bench/sweeps.py [OP]...     after `make check-programs`
"""

import json
import os
import subprocess
import sys
from pathlib import Path

BUILD = Path(os.environ.get("KEVAL_BUILD", "build")).resolve()

print("| Function | Largest error, ULP | At | Verdict | Seconds |\n|---|---|---|---|---|")
for op in sys.argv[1:] or ["exp", "log", "sin", "tanh", "erfc", "log10"]:
    spec = json.dumps({"op": op, "dtype": "float32", "inputs": "exhaustive"})
    command = [BUILD / "keval", "submit", "-", "--plugin", BUILD / "libm.so", "--json"]
    job = json.loads(subprocess.run(command, input=spec, capture_output=True, text=True).stdout)
    worst, seconds = job["worst"][0], job["timing"]["total_ns"] / 1e9
    at = float(worst["inputs"][0]).hex().replace("0000000p", "p")
    print(
        f"| `{op}f` | {worst['ulp']:.4f} | `{at}` | {job['verdict']} | {seconds:.0f} |", flush=True
    )
