"""Whether a speedup's interval can be trusted: how often that of a kernel against itself holds 1.

Run it on a busy machine. Needs `make check-plugins`, and NumPy. The status is 1 if any row holds 1
in under 95% of its tries.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests" / "api"), str(ROOT / "clients" / "python")]

import keval  # noqa: E402
import numpy as np  # noqa: E402
from harness import BUILD, Daemon  # noqa: E402

CASE = {"op": "add", "dtype": "float32", "shapes": [[1 << 16]]}


def contests(daemon, bench):
    def of_backends(backend, baseline):
        return lambda: daemon.job(**CASE, backend=backend, baseline=baseline, bench=bench)

    def of_function(**options):
        options |= bench | {"client": keval.Client(daemon.url)}
        return lambda: keval.bench(np.add, baseline=np.add, **CASE, **options)

    return {
        "Built in": of_backends("builtin", "builtin"),
        "A plugin": of_backends("first", "first"),
        "A plugin in two runners": of_backends("first", "second"),
        "NumPy": of_function(),
        "NumPy, isolated": of_function(isolate=True),
    }


def print_row(name, timings):
    """Returns the share of intervals that hold 1."""
    intervals = [each["speedup_interval"] for each in timings]
    held = sum(low <= 1 <= high for low, high in intervals)
    width = statistics.median(high - low for low, high in intervals)
    calls = statistics.median(each["calls"] for each in timings)
    print(f"| {name} | {held} of {len(timings)} | {width:.1%} | {calls:.0f} |", flush=True)
    return held / len(timings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each try")
    parser.add_argument("--caches", choices=["cold", "warm"], default="cold")
    parser.add_argument("--only", default="", help="the rows whose names have this")
    options = parser.parse_args()
    bench = {"budget_s": options.budget, "caches": options.caches}
    plugins = [f"--plugin={name}={BUILD / 'cheats.so'},sound" for name in ("first", "second")]
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, *plugins).start()
        try:
            print("| Kernel | Holds 1 | Median width | Median calls |\n|---|--:|--:|--:|")
            shares = [
                print_row(name, [run()["timing"] for _ in range(options.tries)])
                for name, run in contests(daemon, bench).items()
                if options.only in name
            ]
        finally:
            daemon.close()
    return min(shares) < 0.95


if __name__ == "__main__":
    sys.exit(main())
