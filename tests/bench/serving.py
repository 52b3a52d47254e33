#!/usr/bin/env python3
"""The daemon's own overheads: small durable jobs beside /healthz under wrk, a small job's latency
while large ones fill the pool, and two threads beside one. Each figure is the median of rounds that
take turns."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import SMALL, Daemon

JOB = json.dumps({key: value for key, value in SMALL.items() if key != "seed"})
LARGE = {"op": "exp", "shapes": [[1 << 24]], "seed": 1}


@contextmanager
def serving(*flags: object) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder, closing(Daemon(folder, *flags)) as daemon:
        yield daemon.start()


def rate(daemon: Daemon, path: str, seconds: int, body: str = "") -> float:
    """Replies a second at 64 connections, all of which must be successes."""
    script = daemon.folder / "request.lua"
    script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{body}]==]\n' if body else "")
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
    report = subprocess.check_output([*command, daemon.url + path], text=True)
    found = re.search(r"Requests/sec:\s*([\d.]+)", report)
    assert found and "Non-2xx" not in report and "Socket errors" not in report, report
    return float(found[1])


def seconds_for(daemon: Daemon, spec: object) -> float:
    start = time.perf_counter()
    assert daemon.ok("POST", "/v1/jobs?wait=300", spec)["verdict"] == "pass"
    return time.perf_counter() - start


def throughput(rounds: int, seconds: int) -> str:
    with serving() as daemon:
        pairs = [
            (rate(daemon, "/v1/jobs", seconds, JOB), rate(daemon, "/healthz", seconds))
            for _ in range(rounds)
        ]
    jobs, health = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]
    return f"{jobs:,.0f} a second | /healthz: {health:,.0f} | {jobs / health:.2f}"


def latency() -> str:
    with serving() as daemon:

        def p99() -> float:
            times = [seconds_for(daemon, SMALL) for _ in range(1000)]
            return statistics.quantiles(times, n=100)[-1] * 1000

        idle = p99()
        sweeps = [daemon.post("jobs", {"op": "sin", "inputs": "exhaustive"}) for _ in range(4)]
        busy = p99()
        assert daemon.get(f"/v1/jobs/{sweeps[-1]['id']}")["state"] != "done"
    return f"{busy:.1f} ms | idle: {idle:.1f} ms | {busy / idle:.1f}"


def scaling(rounds: int) -> str:
    with ExitStack() as stack:
        daemons = [stack.enter_context(serving("--threads", count)) for count in (1, 2)]
        pairs = [[seconds_for(daemon, LARGE) for daemon in daemons] for _ in range(3 * rounds)]
    one, two = (statistics.median(column) * 1000 for column in zip(*pairs, strict=True))
    return f"{two:.0f} ms | one thread: {one:.0f} ms | {one / two:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each wrk run")
    options = parser.parse_args()
    print("| Measure | Figure | Beside | Ratio |\n|---|---|---|---|")
    print(f"| 64-element jobs, durable | {throughput(options.rounds, options.seconds)} |")
    print(f"| A small job's p99 during exhaustive sweeps | {latency()} |")
    print(f"| exp on 2^24 elements, two threads | {scaling(options.rounds)} |")


if __name__ == "__main__":
    main()
