"""How often the built-in samplers fail over many seeds. Exits 1 if chance can't explain it."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import scipy.stats

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

from harness import Daemon

# Each column's alpha.
RULES = {"KS alone at 0.05": 0.05, "All tests at 0.05": 0.05, "All tests at the default": 1e-6}


def count_failures(daemon, spec, seeds):
    def failures(number):
        seed = 2 * number  # a job draws with the next seed too
        strict = daemon.job(**spec, seed=seed, tolerance={"alpha": 0.05})
        usual = daemon.job(**spec, seed=seed)
        ks_fails = usual["stats"]["ks"]["p_value"] <= 0.05
        return ks_fails, strict["verdict"] != "pass", usual["verdict"] != "pass"

    with ThreadPoolExecutor(8) as pool:
        return [sum(column) for column in zip(*pool.map(failures, range(seeds)), strict=True)]


def report(daemon, ops, draws, seeds):
    """Prints the table, and tells whether every count is within its limit."""
    limits = [int(scipy.stats.binom.isf(0.001, seeds, alpha)) for alpha in RULES.values()]
    print(f"| Failures in {seeds} seeds of {draws} draws |", " | ".join(RULES), "|")
    print("|---" * (1 + len(RULES)) + "|")
    print("| Chance allows |", " | ".join(map(str, limits)), "|")
    within = True
    for op in ops:
        for dtype in daemon.get(f"/v1/ops/{op}")["dtypes"][:4]:
            spec = {"op": op, "dtype": dtype, "shape": [draws]}
            counts = count_failures(daemon, spec, seeds)
            print(f"| {op} {dtype} |", " | ".join(map(str, counts)), "|", flush=True)
            within &= all(count <= limit for count, limit in zip(counts, limits, strict=True))
    return within


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=["exponential"])
    parser.add_argument("--draws", type=int, default=20000)
    parser.add_argument("--seeds", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder).start()
        try:
            return int(not report(daemon, options.ops, options.draws, options.seeds))
        finally:
            daemon.close()


if __name__ == "__main__":
    sys.exit(main())
