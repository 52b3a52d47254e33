#!/usr/bin/env python3
"""Memory and descriptors over many jobs of every kind. Fails if either keeps growing."""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import serving

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import BUILD, SMALL, Daemon

STAGES, ROUND_JOBS = 5, 100
ALLOWED_GROWTH_KIB = 8 << 10


def one_round(daemon: Daemon, number: int) -> None:
    """ROUND_JOBS jobs, by each way in, and some requests that make none."""
    suite = [
        {"op": "remainder", "shapes": [[64]], "matrix": {"seed": list(range(ROUND_JOBS - 25))}}
    ]
    assert daemon.run(name="soak", jobs=suite)["verdict"] == "pass"
    for _ in range(20):
        job = daemon.job(op="exp", shapes=[[300]])
    daemon.judge(
        daemon.get(f"/v1/jobs/{job['id']}/expected"), **job["spec"] | {"backend": "external"}
    )
    daemon.job(**SMALL, backend="libm")
    daemon.job(op="exponential", shapes=[[2000]], keep=True)
    daemon.ok("POST", "/v1/jobs", SMALL, {"Idempotency-Key": str(number)})
    waiting = daemon.post("jobs", {**SMALL, "backend": "external"})
    daemon.ok("POST", f"/v1/jobs/{waiting['id']}/cancel")
    daemon.get("/v1/jobs?limit=20")
    assert daemon.request("POST", "/v1/jobs", {"op": "remaindr"})[0] == 422


def usage(daemon: Daemon) -> tuple[int, int]:
    """KiB of memory other than mapped files, and open descriptors."""
    process = Path(f"/proc/{daemon.process.pid}")
    (memory,) = re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())
    return int(memory), len(list((process / "fd").iterdir()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    rounds = parser.parse_args().jobs // (STAGES * ROUND_JOBS)
    samples = []
    print("| Jobs | Memory, MiB | Descriptors |\n|---|---|---|")
    with serving("--plugin", f"libm={BUILD / 'libm.so'}") as daemon, ThreadPoolExecutor(4) as pool:
        for stage in range(STAGES):
            numbers = range(stage * rounds, (stage + 1) * rounds)
            list(pool.map(one_round, [daemon] * rounds, numbers))
            daemon.get("/healthz")
            samples.append(usage(daemon))
            memory, descriptors = samples[-1]
            print(
                f"| {numbers.stop * ROUND_JOBS:,} | {memory / 1024:.1f} | {descriptors} |",
                flush=True,
            )
    (settled, files_then), (last, files_now) = samples[STAGES // 2], samples[-1]
    return int(last - settled > ALLOWED_GROWTH_KIB or files_now - files_then > 4)


if __name__ == "__main__":
    sys.exit(main())
