"""Made-up histories for history.py, as exports. All have the hosts t0-n0 to t3-n9, the labels
board, driver and commit, and the backends `mine` and, early on, `retired`."""

import random
import time
import uuid
from collections.abc import Iterator
from typing import Any

from exports import export_of
from harness import SMALL, pack

Json = dict[str, Any]
TARGETS, HOSTS, SHARDS, DAY = 4, 10, 10, 86400


def kernels_of(daemon: Any) -> list[tuple[str, str]]:
    return [(op["name"], dtype) for op in daemon.get("/v1/ops")["items"] for dtype in op["dtypes"]]


def stamp_of(when: float, target: int, rng: random.Random, env: Json) -> Json:
    place = {"target": f"t{target}", "host": f"t{target}-n{rng.randrange(HOSTS)}"}
    created = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(when))
    return {"env": env | place, "created_at": created}


def id_of(serial: int, rng: random.Random) -> str:
    return str(uuid.UUID(int=serial << 64 | rng.getrandbits(64)))


def farm(daemon: Any, size: int) -> Iterator[bytes]:
    """Each night, each target runs every op and dtype in shards. A larger one has more nights. The
    jobs are copies of two real results."""
    passed = daemon.job(op="remainder", seed=1)
    failed = daemon.judge(pack("float32", [0] * 64), **SMALL)
    run, kernels, rng = daemon.run(jobs=[SMALL]), kernels_of(daemon), random.Random(1)
    nights = -(-size // (TARGETS * len(kernels)))
    for night in range(nights):
        when = time.time() - (nights - night - 0.5) * DAY
        runs, jobs = [], []
        for target in range(TARGETS):
            labels = {"commit": f"c{night}", "board": f"b{target}", "driver": f"d{target}"}
            common = {"backend": "retired" if night == 0 else "mine", "labels": labels}
            for shard in range(SHARDS):
                stamp = stamp_of(when, target, rng, passed["env"])
                ids = {"id": str(uuid.uuid4()), "run_key": f"n{night}"}
                runs.append(run | common | stamp | ids | {"shard": f"{shard}/{SHARDS}"})
                for number in range(shard, len(kernels), SHARDS):
                    op, dtype = kernels[number]
                    job = failed if number % 97 == target or rng.random() < 0.002 else passed
                    spec = job["spec"] | common | {"op": op, "dtype": dtype, "seed": night}
                    own = {"id": id_of(night << 32 | len(jobs), rng), "case": f"{number:016x}"}
                    jobs.append(job | stamp | own | {"run": ids["id"], "spec": spec})
        yield export_of(runs, jobs)


def lab(daemon: Any, size: int) -> Iterator[bytes]:
    """Sixty days of people at work. A larger one is busier. They send batches of 25 random kernels,
    half of them as runs, under independent labels. Half the jobs are cases of their own, and one
    batch in fifty is pushed up to a month late. The documents hold only what an import needs."""
    kernels, rng, batches = kernels_of(daemon), random.Random(2), size // 25
    verdicts, weights = ["pass", "fail", "skip", "error"], [900, 50, 49, 1]
    runs, jobs = [], []
    for batch in range(batches):
        age = 60 * (1 - batch / batches) + (rng.uniform(0, 30) if rng.random() < 0.02 else 0)
        stamp = stamp_of(time.time() - age * DAY, rng.randrange(TARGETS), rng, {})
        labels = {"board": f"b{rng.randrange(4)}", "driver": f"d{rng.randrange(3)}"}
        labels["commit"] = f"c{batch // 8}"
        common = {"backend": "retired" if batch < batches // 50 else "mine", "labels": labels}
        outcomes = rng.choices(verdicts, weights, k=25)
        run = {"run": str(uuid.uuid4())} if batch % 2 else {}
        if run:
            counts = {verdict: outcomes.count(verdict) for verdict in verdicts}
            verdict = "fail" if counts["fail"] else "error" if counts["error"] else "pass"
            ending = {"state": "done", "verdict": verdict, "counts": counts}
            runs.append(common | stamp | ending | {"id": run["run"], "name": "check"})
        for index, verdict in enumerate(outcomes):
            number = rng.randrange(len(kernels))
            spec = common | {"op": kernels[number][0], "dtype": kernels[number][1], "seed": batch}
            case = f"{rng.getrandbits(64) if index % 2 else number:016x}"
            own = {"id": id_of(batch << 32 | index, rng), "state": "done", "verdict": verdict}
            jobs.append(stamp | run | own | {"case": case, "spec": spec})
        if len(jobs) >= 5000 or batch == batches - 1:
            yield export_of(runs, jobs)
            runs, jobs = [], []


def archive(daemon: Any, size: int, *, tagged: bool = False) -> Iterator[bytes]:
    """Ninety days, imported in no order of time. Each job draws its own kernel, host and labels.
    A quarter are in runs of fifty. If `tagged`, each also has a label that no other shares."""
    kernels, rng, now = kernels_of(daemon), random.Random(3), time.time()
    verdicts, weights = ["pass", "fail", "skip", "error"], [900, 50, 49, 1]
    runs: list[Json] = []
    jobs: list[Json] = []
    for serial in range(size):
        age, number = rng.uniform(0, 90), rng.randrange(len(kernels))
        stamp = stamp_of(now - age * DAY, rng.randrange(TARGETS), rng, {})
        labels = {"board": f"b{rng.randrange(4)}", "driver": f"d{rng.randrange(3)}"}
        labels |= {"commit": f"c{int(90 - age)}"} | ({"trial": str(serial)} if tagged else {})
        common = {"backend": "retired" if age > 88 else "mine", "labels": labels}
        if serial % 200 == 0:
            ending = {"state": "done", "verdict": "fail", "counts": {}}
            runs.append(common | stamp | ending | {"id": str(uuid.uuid4()), "name": "check"})
        run = {"run": runs[-1]["id"]} if serial % 200 < 50 else {}
        spec = common | {"op": kernels[number][0], "dtype": kernels[number][1], "seed": serial}
        own = {"id": id_of(serial, rng), "state": "done", "case": f"{number:016x}", "spec": spec}
        jobs.append(stamp | run | own | {"verdict": rng.choices(verdicts, weights)[0]})
        if len(jobs) >= 5000 or serial == size - 1:
            yield export_of(runs, jobs)
            runs, jobs = [], []
