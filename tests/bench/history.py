#!/usr/bin/env python3
"""History queries on 100,000 and 1,000,000 jobs, timed in turns over HTTP. Each should take under
50 ms at p99, and at most twice as long on the larger history. Where the larger has a longer answer,
it is timed whole, and again as a page of the smaller's length."""

import argparse
import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon
from histories import Json, archive, farm, lab

SHAPES: dict[str, Callable[[Any, int], Iterator[bytes]]] = {
    "farm": farm,
    "lab": lab,
    "archive": archive,
    "tagged": partial(archive, tagged=True),
}
SECONDS_PER_QUERY, FEWEST_ROUNDS, LONGEST_PAGE = 2, 20, 1000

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
    "jobs?cursor={early}",
    "jobs?cursor={middle}&op=exp&verdict=pass",
    "jobs?host=absent",
    "jobs?label=absent:x",
    "jobs?case=absent",
    "jobs?run={old_run}&verdict=pass",
    "jobs?since=-40d&until=-39d&dtype=float16",
    "jobs?format=csv&limit=100&verdict=fail",
    "runs",
    "runs?verdict=error",
    "runs?host=t1-n3&label=commit:c20",
    "runs?op=exp",
    "runs/{run}/changes",
    "runs/{run}/failures",
    "runs?cursor={early_run}",
    "runs?backend=retired",
    "runs?host=t1-n3&target=t2",
    "runs?label=board:b1&target=t2",
    "runs?until=-30d",
    "runs?op=exp&dtype=int8",
    "runs?op=exp&dtype=float16&target=t1",
    "runs?case={case}",
    "cases",
    "cases?status=failing",
    "cases?op=exp&dtype=int8",
    "cases?status=flaky,intermittent",
    "cases?label=commit:c20",
    "cases?backend=retired",
    "cases?until=-30d",
    "cases?verdict=fail&host=t1-n3",
    "cases?case={case}",
    "cases?run={old_run}",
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
    "history?group_by=target&bucket=day",
    "history?group_by=label:commit",
    "history?bucket=day&case={case}",
    "history?group_by=op,label:board",
    "history",
    "history?case={case}",
    "history?case={case}&group_by=host",
    "history?group_by=label:board",
    "history?group_by=label:board,label:driver",
    "history?group_by=op,host",
    "history?group_by=op,dtype,backend,target",
    "history?group_by=op&until=-30d",
    "history?group_by=op&host=t1-n3&since=-1000d",
    "history?group_by=op&label=board:b1&label=driver:d1",
    "history?group_by=op,label:board&label=commit:c20",
    "history?group_by=op&bucket=day&since=-7d",
    "history?bucket=day",
    "history?bucket=day&op=exp",
    "history?bucket=day&group_by=op",
    "history?bucket=day&group_by=op,dtype&limit=100",
    "history?group_by=label:commit&limit=100",
]

FILTERS = [
    ["op=exp", "op=add", "op=custom:absent"],
    ["dtype=float32", "dtype=int8"],
    ["backend=mine", "backend=retired"],
    ["host=t1-n3", "host=t2-n0"],
    ["target=t1", "target=t3"],
    ["verdict=pass", "verdict=fail", "verdict=fail,error"],
    ["label=board:b1", "label=driver:d1", "label=board:b2&label=driver:d2", "label=commit:c20"],
    ["since=-36h", "since=-30d", "until=-20d", "since=-40d&until=-10d", "since=2000-01-01"],
]
RARER_FILTERS = ["case={case}", "run={old_run}"]
GROUPS = ["op", "dtype", "backend", "host", "target", "label:board", "label:driver", "label:commit"]


def random_query(rng: random.Random) -> str:
    route = rng.choice(["jobs", "runs", "cases", "history", "history"])
    terms = [rng.choice(values) for values in rng.sample(FILTERS, rng.randint(1, 3))]
    if rng.random() < 0.15:
        terms.append(rng.choice(RARER_FILTERS))
    if route == "history":
        terms.append("group_by=" + ",".join(rng.sample(GROUPS, rng.randint(1, 2))))
        terms += ["bucket=day"] if rng.random() < 0.25 else []
    return f"{route}?{'&'.join(terms)}"


def facts_of(daemon: Any) -> Json:
    """The values for the queries' blanks, and the number of jobs."""
    count = sum(daemon.get("/v1/history")["items"][0].values())
    latest, older = (daemon.get(f"/v1/runs?{query}")["items"] for query in ("", "until=-25d"))
    run, old_run = latest[0]["id"], (older or latest)[0]["id"]
    pages = dict(middle="jobs?until=-25d", early="jobs?until=-45d", early_run="runs?until=-45d")
    cursors = {name: daemon.get(f"/v1/{page}&limit=1")["next"] for name, page in pages.items()}
    return dict(jobs=count, run=run, old_run=old_run, case=f"{5:016x}") | cursors


def fetch(connection: Any, path: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    connection.request("GET", path)
    reply = connection.getresponse()
    body = reply.read()
    elapsed = time.perf_counter() - start
    if reply.status != 200:
        sys.exit(f"{path}: {json.loads(body)['detail']}")
    return elapsed * 1000, body


def rows_in(body: bytes) -> int:
    if not body.startswith(b"{"):
        return body.count(b"\n") - 1
    return sum(len(value) for value in json.loads(body).values() if isinstance(value, list))


@dataclass
class Timing:
    """Each list has the smaller history's figure, and then the larger's."""

    query: str
    rows: list[int]
    median: list[float]
    p99: list[float]

    @property
    def grows(self) -> bool:
        return self.rows[1] > 2 * max(self.rows[0], 1)

    @property
    def equal_page(self) -> str:
        query = re.sub(r"&?limit=\d+", "", self.query)
        return f"{query}{'&' if '?' in query else '?'}limit={min(self.rows[0] or 1, LONGEST_PAGE)}"

    def __str__(self) -> str:
        cells = [f"`{self.query}`", f"{self.rows[0]:,}, {self.rows[1]:,}"]
        for small, large in (self.median, self.p99):
            cells += [f"{small:.1f}, {large:.1f}", f"{large / small:.1f}"]
        per_row = f"{1000 * self.median[1] / self.rows[1]:.1f}" if self.grows else ""
        return f"| {' | '.join(cells)} | {per_row} |"


def measure(daemons: list[Any], facts: list[Json], query: str, rounds: int) -> Timing:
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(daemon.connect())) for daemon in daemons]
        pairs = [(c, "/v1/" + query.format(**f)) for c, f in zip(connections, facts, strict=True)]
        first_times, bodies = zip(*(fetch(*pair) for pair in pairs), strict=True)
        times, rows = [list(first_times)], [rows_in(body) for body in bodies]
        deadline = time.monotonic() + SECONDS_PER_QUERY
        while len(times) < rounds and (len(times) < FEWEST_ROUNDS or time.monotonic() < deadline):
            times.append([fetch(*pair)[0] for pair in pairs])
    columns = list(zip(*times, strict=True))
    p99 = [statistics.quantiles(column, n=100, method="inclusive")[98] for column in columns]
    return Timing(query, rows, [statistics.median(column) for column in columns], p99)


def summarise(kinds: dict[str, list[Timing]]) -> None:
    print("\n| Answer | Queries | Worst p99, ms | 50 ms or more | Worst ratio of medians |", end="")
    print(" Over twice the median | Over twice the p99 |\n|---|--:|--:|--:|--:|--:|--:|")
    for kind, asked in kinds.items():
        cells = [
            kind,
            len(asked),
            f"{max((max(t.p99) for t in asked), default=0):.0f}",
            sum(max(t.p99) >= 50 for t in asked),
            f"{max((t.median[1] / t.median[0] for t in asked), default=0):.1f}",
            sum(t.median[1] > 2 * t.median[0] for t in asked),
            sum(t.p99[1] > 2 * t.p99[0] for t in asked),
        ]
        print(f"| {' | '.join(map(str, cells))} |")


def time_all(daemons: list[Any], facts: list[Json], queries: list[str], rounds: int) -> None:
    kinds: dict[str, list[Timing]] = {"Steady": [], "Longer, paged": [], "Longer, whole": []}
    print("| Query | Rows | Median, ms | Ratio | p99, ms | Ratio | µs a row, if it is longer |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for query in queries:
        timing = measure(daemons, facts, query, rounds)
        print(timing, flush=True)
        kinds["Longer, whole" if timing.grows else "Steady"].append(timing)
        if timing.grows:
            kinds["Longer, paged"].append(measure(daemons, facts, timing.equal_page, rounds))
            print(kinds["Longer, paged"][-1], flush=True)
    summarise(kinds)


def benchmark(shape: str, folder: Path, queries: list[str], options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        daemons = []
        for name in ("templates", *options.sizes):
            (folder / str(name)).mkdir(parents=True, exist_ok=True)
            daemons.append(stack.enter_context(closing(Daemon(folder / str(name)))).start())
        templates = daemons.pop(0)
        for daemon, size in zip(daemons, options.sizes, strict=True):
            if not daemon.get("/v1/jobs?limit=1")["items"]:
                for export in SHAPES[shape](templates, size):
                    daemon.ok("POST", "/v1/import", export)
        facts = [facts_of(daemon) for daemon in daemons]
        per_job = daemons[1].db.stat().st_size / facts[1]["jobs"]
        print(f"\nThe {shape}, at {facts[0]['jobs']:,} and {facts[1]['jobs']:,} jobs", end="")
        print(f" of {per_job:,.0f} bytes on disk:\n")
        time_all(daemons, facts, queries, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=300, help="a slow query gets fewer")
    parser.add_argument("--mixes", type=int, default=100, help="random queries to add")
    parser.add_argument("--seed", type=int, default=1, help="of the random queries")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the databases for next time")
    parser.add_argument("--only", default="", help="time the queries that contain this")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    queries = QUERIES + [random_query(rng) for _ in range(options.mixes)]
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / shape
            benchmark(shape, folder, [query for query in queries if options.only in query], options)


if __name__ == "__main__":
    main()
