"""How much of its limit a sound row kernel uses, over many seeds. Needs `make rows.so`.

Usage: rows_margins.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

from harness import BUILD, Daemon
from test_rows import FLOATS, SOUND, SUMS


def main():
    seeds = int(sys.argv[1]) if sys.argv[1:] else 2
    print("| Op | Plans | Results | Failed | Most of the limit used in float32 |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--plugin={name}={BUILD / 'rows.so'},{name}" for name in SOUND]
        daemon = Daemon(folder, *flags).start()
        for op in [*SUMS.split(), "cumsum"]:
            cases = [(name, dtype) for name in SOUND for dtype in FLOATS.split()] * seeds
            jobs = [
                daemon.job(op=op, dtype=dtype, backend=name, seed=seed)
                for seed, (name, dtype) in enumerate(cases)
            ]
            failed = [job["summary"] for job in jobs if job["verdict"] != "pass"]
            results = sum(job["stats"]["elements"] for job in jobs)
            used = max(j["stats"]["limit_used"] for j in jobs if j["spec"]["dtype"] == "float32")
            print(f"| {op} | {len(jobs)} | {results:,} | {len(failed)} | {used:.2f} |", flush=True)
            sys.stderr.writelines(f"{summary}\n" for summary in failed)
        daemon.close()


if __name__ == "__main__":
    main()
