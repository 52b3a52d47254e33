"""A plugin job beside the same kernel built in. Needs `make tuned.so`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

from harness import BUILD, Daemon

ROUNDS = 15
LARGE = {"shapes": [[1 << 22]]}
UNIFORM = {**LARGE, "inputs": [{"uniform": [0.5, 3]}]}  # the cheapest to judge
CASES = {
    "remainder float32, 2^22": {"op": "remainder", **LARGE},
    "true_divide float32, 2^22": {"op": "true_divide", **LARGE},
    "heaviside bfloat16, 2^22": {"op": "heaviside", "dtype": "bfloat16", **LARGE},
    "pow_scalar float32, 2^22": {"op": "pow_scalar", **LARGE},
    "pow_scalar float32, 2^22, uniform": {"op": "pow_scalar", "scalar": 1.75, **UNIFORM},
    "remainder float32, 2^22, uniform": {"op": "remainder", "scalar": 1.75, **UNIFORM},
    "exponential float32, 2^22": {"op": "exponential", **LARGE},
    "remainder float32, 64": {"op": "remainder", "shapes": [[64]]},
    "remainder float32, plan": {"op": "remainder"},
}


def median_milliseconds(daemon, spec):
    """For the built-in kernel and for the plugin, which take turns."""
    times = {"builtin": [], "tuned": []}
    for seed in range(ROUNDS):
        for backend, taken in times.items():
            start = time.perf_counter()
            job = daemon.job(**spec, backend=backend, seed=seed)
            taken.append(1000 * (time.perf_counter() - start))
            assert job["verdict"] == "pass", job["summary"]
    return [statistics.median(taken) for taken in times.values()]


def main():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, "--plugin", BUILD / "tuned.so").start()
        try:
            print("| Job | Built in (ms) | Plugin (ms) | Ratio |\n|---|--:|--:|--:|")
            for name, spec in CASES.items():
                built_in, plugin = median_milliseconds(daemon, spec)
                print(f"| {name} | {built_in:.1f} | {plugin:.1f} | {plugin / built_in:.2f} |")
        finally:
            daemon.close()


if __name__ == "__main__":
    main()
