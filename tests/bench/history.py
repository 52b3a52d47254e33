#!/usr/bin/env python3
"""History queries on a farm's 100,000 and 1,000,000 jobs, timed in turns over HTTP.

Each night, four targets run every op and dtype in ten shards, each on one of the target's ten
hosts. The larger history has ten times the nights. The jobs are copies of two real results.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from exports import export_of
from harness import SMALL, Daemon, pack

Json = dict[str, Any]
TARGETS, SHARDS, DAY = 4, 10, 86400

QUERIES = [
    "jobs",
    "jobs?limit=1000",
    "jobs?cursor={middle}",
    "jobs?op=exp",
    "jobs?op=exp&dtype=float16&target=t1",
    "jobs?host=t1-n3",
    "jobs?verdict=fail",
    "jobs?verdict=error",
    "jobs?state=queued",
    "jobs?op=exp&dtype=int8",
    "jobs?host=t1-n3&target=t2",
    "jobs?op=exp&verdict=fail&host=t1-n3",
    "jobs?backend=retired",
    "jobs?case={case}",
    "jobs?case={case}&verdict=error",
    "jobs?run={run}",
    "jobs?label=commit:c20",
    "jobs?label=board:b1&op=exp",
    "jobs?label=board:b1&target=t2",
    "jobs?label=board:b1&label=driver:d2",
    "jobs?since=-3d&verdict=fail",
    "jobs?until=-30d",
    "runs",
    "runs?verdict=error",
    "runs?host=t1-n3&label=commit:c20",
    "runs?op=exp",
    "cases",
    "cases?status=failing",
    "cases?op=exp&dtype=int8",
    "history?group_by=op",
    "history?group_by=op,dtype&target=t1",
    "history?group_by=host&verdict=fail",
    "history?group_by=op&label=board:b1",
    "history?group_by=op&label=commit:c20",
    "history?group_by=op&since=-7d",
    "history?group_by=op&since=-1000d",
    "history?group_by=target&bucket=day&since=-30d",
    "history?group_by=dtype&bucket=day&op=exp&since=-30d",
    "history?group_by=label:commit&since=-30d",
    "history?group_by=op&run={run}",
    "runs/{run}/changes",
    "runs/{run}/failures",
    "history?group_by=target&bucket=day",
    "history?group_by=label:commit",
    "history?bucket=day&case={case}",
    "history?group_by=op,label:board",
]


def templates(daemon: Any) -> tuple[Json, Json, Json, list[tuple[str, str]]]:
    passed = daemon.job(op="remainder", seed=1)
    failed = daemon.judge(pack("float32", [0] * 64), **SMALL)
    ops = daemon.get("/v1/ops")["items"]
    cases = [(op["name"], dtype) for op in ops for dtype in op["dtypes"]]
    return passed, failed, daemon.run(jobs=[SMALL]), cases


def night_export(night: int, nights: int, made_from: Any, rng: random.Random) -> bytes:
    passed, failed, run, cases = made_from
    when = time.gmtime(time.time() - (nights - night - 0.5) * DAY)
    runs, jobs = [], []
    for target in range(TARGETS):
        labels = {"commit": f"c{night}", "board": f"b{target}", "driver": f"d{target}"}
        common = {"backend": "retired" if night == 0 else "mine", "labels": labels}
        for shard in range(SHARDS):
            env = passed["env"] | {
                "target": f"t{target}",
                "host": f"t{target}-n{rng.randrange(10)}",
            }
            stamp = {"env": env, "created_at": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", when)}
            ids = {"id": str(uuid.uuid4()), "run_key": f"n{night}", "shard": f"{shard}/{SHARDS}"}
            runs.append(run | common | stamp | ids)
            for number in range(shard, len(cases), SHARDS):
                op, dtype = cases[number]
                job = failed if number % 97 == target or rng.random() < 0.002 else passed
                spec = job["spec"] | common | {"op": op, "dtype": dtype, "seed": night}
                job_id = uuid.UUID(int=night << 96 | len(jobs) << 64 | rng.getrandbits(64))
                own = {"id": str(job_id), "run": ids["id"], "case": f"{number:016x}", "spec": spec}
                jobs.append(job | stamp | own)
    export: bytes = export_of(runs, jobs)
    return export


def fill(daemon: Any, size: int, made_from: Any) -> Json:
    """Gives the values for the queries' blanks, and the number of jobs."""
    nights = -(-size // (TARGETS * len(made_from[3])))
    rng = random.Random(1)
    if not daemon.get("/v1/jobs?limit=1")["items"]:
        for night in range(nights):
            daemon.ok("POST", "/v1/import", night_export(night, nights, made_from, rng))
    count = sum(daemon.get("/v1/history")["items"][0].values())
    run = daemon.get("/v1/runs?limit=1")["items"][0]["id"]
    return {"jobs": count, "middle": count // 2, "run": run, "case": f"{5:016x}"}


def timed_ms(connection: Any, path: str) -> float:
    start = time.perf_counter()
    connection.request("GET", path)
    reply = connection.getresponse()
    body = reply.read()
    elapsed = time.perf_counter() - start
    if reply.status != 200:
        sys.exit(f"{path}: {json.loads(body)['detail']}")
    return elapsed * 1000


def cpu_ms(daemon: Any) -> float:
    threads = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6


def compare(daemons: list[Any], facts: list[Json], queries: list[str], rounds: int) -> None:
    """The daemon's CPU time stands beside the wall clock's, as a busy machine disturbs it less."""
    print(f"At {facts[0]['jobs']:,} and {facts[1]['jobs']:,} jobs:\n")
    print("| Query | p99, ms | Mean CPU, ms | CPU ratio |\n|---|--:|--:|--:|")
    for query in queries:
        paths = ["/v1/" + query.format(**fact) for fact in facts]
        pairs = [(daemon.connect(), path) for daemon, path in zip(daemons, paths, strict=True)]
        for pair in pairs:
            timed_ms(*pair)
        before = [cpu_ms(daemon) for daemon in daemons]
        turns = [[timed_ms(*pair) for pair in pairs] for _ in range(rounds)]
        cpu = [(cpu_ms(d) - start) / rounds for d, start in zip(daemons, before, strict=True)]
        p99 = [
            statistics.quantiles(times, n=100, method="inclusive")[98]
            for times in zip(*turns, strict=True)
        ]
        figures = f"{p99[0]:.1f}, {p99[1]:.1f} | {cpu[0]:.1f}, {cpu[1]:.1f} | {cpu[1] / cpu[0]:.1f}"
        print(f"| `{query}` | {figures} |", flush=True)
        for connection, _ in pairs:
            connection.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the databases for next time")
    parser.add_argument("--only", default="", help="time the queries that contain this")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemons = []
        for name in ("templates", *options.sizes):
            (folder / str(name)).mkdir(parents=True, exist_ok=True)
            daemons.append(Daemon(folder / str(name)).start())
            stack.callback(daemons[-1].close)
        made_from = templates(daemons.pop(0))
        facts = [fill(d, size, made_from) for d, size in zip(daemons, options.sizes, strict=True)]
        compare(daemons, facts, [q for q in QUERIES if options.only in q], options.rounds)
        document = len(json.dumps(made_from[0], separators=(",", ":")))
        per_job = daemons[1].db.stat().st_size / facts[1]["jobs"]
        print(f"\n{per_job:,.0f} bytes a job, where a passing plan's document has {document:,}.")


if __name__ == "__main__":
    main()
