#!/usr/bin/env python3
"""The morning page's queries on a farm of 50 targets and 500 hosts, over HTTP. Each should take
under 200 ms on a million jobs. They are timed on a usual morning, and again after a build that
breaks a third of the cases on every host. Another third have been slow everywhere for a week."""

import argparse
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from exports import export_of
from harness import SMALL, Daemon, eventually, pack
from histories import Json, id_of, kernels_of

TARGETS, HOSTS, CASES, WAIVERS, GOAL_MS = 50, 10, 500, 100, 200
# On one target in ten, every board runs the whole suite. The others run it in shards.
JOBS_A_NIGHT = CASES * (TARGETS - TARGETS // 10 + TARGETS // 10 * HOSTS)

QUERIES = [
    "/v1/morning",
    "/v1/morning?target=t10",
    "/v1/runs?limit=200",
    "/v1/history?bucket=day&since=-30d",
    "/v1/history?group_by=backend,target",
    "/v1/runs/{sharded}/changes",
    "/v1/runs/{whole}/changes",
    "/v1/slowdowns",
    "/v1/slowdowns?run={whole}",
    "/v1/targets",
    "/v1/waivers",
    "/v1/cases?status=failing&waived=false",
    "/v1/cases?status=failing&host=t10-n0",
    "/metrics",
]


class Farm:
    """It has bad boards, boards that die, flaky cases, and a small regression every night. The jobs
    are copies of two real results."""

    def __init__(self, node: Any, nights: int) -> None:
        self.passed = node.job(op="remainder", seed=1)
        self.failed = node.judge(pack("float32", [0] * 64), **SMALL)
        self.run, self.kernels = node.run(jobs=[SMALL]), kernels_of(node)[:CASES]
        self.nights, self.rng, self.serial = nights, random.Random(1), 0
        self.last_night = datetime.now(UTC) - timedelta(hours=1)

    def fails(self, night: int, target: int, host: int, case: int) -> bool:
        return (
            (night == self.nights and case % 3 == 0)
            or (host == 0 and target % 5 == 0 and case % 50 == 1)
            or (case % 100 == 2 and self.rng.random() < 0.2)
            or (night - 4 < case // 4 <= night and case % 4 == 3 and target % 2 == 0)
        )

    def job(self, failed: bool, case: int, night: int, common: Json, stamp: Json) -> Json:
        self.serial += 1
        template = self.failed if failed else self.passed
        op, dtype = self.kernels[case]
        spec = template["spec"] | common | {"op": op, "dtype": dtype}
        own = {"id": id_of(self.serial, self.rng), "case": f"{case:016x}", "spec": spec}
        usual_ns = 1.3e6 if case % 3 == 1 and night > self.nights - 7 else 1e6
        timing = template["timing"] | {"kernel_ns": round(usual_ns * self.rng.gauss(1, 0.03))}
        return template | stamp | own | {"timing": timing}

    def shard(self, night: int, target: int, index: int) -> tuple[Json, list[Json]]:
        is_whole = target % 10 == 0
        host = index if is_whole else (index + night) % HOSTS
        when = self.last_night + timedelta(days=night - self.nights, seconds=target * HOSTS + index)
        env = self.passed["env"] | {"target": f"t{target}", "host": f"t{target}-n{host}"}
        stamp = {"env": env, "created_at": when.isoformat()}
        labels = {"commit": f"c{night}", "driver": "new" if host == 0 else "old"}
        common = {"backend": "mine", "labels": labels}
        run = self.run | common | stamp | {"id": str(uuid.uuid4()), "run_key": f"n{night}"}
        run["shard"] = "0/1" if is_whole else f"{index}/{HOSTS}"
        stamp["run"] = run["id"]
        cases = range(CASES) if is_whole else range(index, CASES, HOSTS)
        return run, [
            self.job(self.fails(night, target, host, c), c, night, common, stamp) for c in cases
        ]

    def pushes(self, night: int) -> Iterator[bytes]:
        for target in range(TARGETS):
            has_died = target % 7 == 0 and night > self.nights - 4
            shards = [self.shard(night, target, index) for index in range(HOSTS - has_died)]
            yield export_of([run for run, _ in shards], [job for _, jobs in shards for job in jobs])


def push_night(daemon: Any, farm: Farm, night: int) -> float:
    """Gives the seconds that the daemon took."""
    seconds = 0.0
    for export in farm.pushes(night):
        start = time.perf_counter()
        daemon.ok("POST", "/v1/import", export)
        seconds += time.perf_counter() - start
    return seconds


def time_queries(daemon: Any, rounds: int) -> dict[str, list[float]]:
    eventually(daemon.has_its_views)
    latest = {
        kind: daemon.get(f"/v1/runs?target={target}&limit=1")["items"][0]["id"]
        for kind, target in (("whole", "t10"), ("sharded", "t12"))
    }
    times: dict[str, list[float]] = {query: [] for query in QUERIES}
    for _ in range(rounds):
        for query in QUERIES:
            start = time.perf_counter()
            reply = daemon.send("GET", query.format(**latest))
            times[query].append(1000 * (time.perf_counter() - start))
            assert reply.status == 200, reply.data
    jobs = sum(daemon.get("/v1/history")["items"][0].values())
    morning = daemon.get("/v1/morning")
    print(f"{jobs:,} jobs: {morning['counts']}, {morning['slowdowns']['count']} slowdowns")
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="leave the database in this file")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as central,
        tempfile.TemporaryDirectory() as node,
        closing(Daemon(central, db=options.keep).start()) as daemon,
    ):
        with closing(Daemon(node).start()) as source:
            farm = Farm(source, options.jobs // JOBS_A_NIGHT + 1)
        for number in range(WAIVERS):
            scope = {"case": f"{number % 10 * 50 + 1:016x}", "target": f"t{number // 10 * 5}"}
            daemon.ok("POST", "/v1/waivers", scope | {"reason": "r", "expires": f"{number + 1}d"})
        seconds = sum(push_night(daemon, farm, night) for night in range(farm.nights))
        print(f"imported {farm.serial / seconds:,.0f} jobs a second")
        usual = time_queries(daemon, options.rounds)
        push_night(daemon, farm, farm.nights)
        broken = time_queries(daemon, options.rounds)
        print(f"{daemon.db.stat().st_size // farm.serial:,} bytes a job\n")
    print("| Query | A usual morning, ms | After the break, ms |\n|---|--:|--:|")
    for query in QUERIES:
        cells = (
            f"{statistics.median(t[query]):.0f} / {max(t[query]):.0f}" for t in (usual, broken)
        )
        print(f"| `{query}` | {' | '.join(cells)} |")
    return any(statistics.median(t) >= GOAL_MS for t in (*usual.values(), *broken.values()))


if __name__ == "__main__":
    sys.exit(main())
