"""A farm's nights, pushed to a daemon as exports. The jobs are copies of two real results."""

import hashlib
import itertools
import uuid
from datetime import UTC, datetime, timedelta

from exports import export_of
from harness import SMALL, pack

VERDICTS = {"P": "pass", "F": "fail", "X": "fail", "E": "error", "S": "skip"}
OPS = ("exp", "log", "neg", "abs", "sqrt", "tanh")


def case_of(op):
    return hashlib.sha256(op.encode()).hexdigest()[:16]


class Nights:
    """`node` is a daemon that judges the two results. Night `last` was a few hours ago."""

    def __init__(self, central, node, last=5):
        self.central, self.last = central, last
        self.passed = node.job(**SMALL)
        self.failed = node.judge(pack("float32", [0] * 64), **SMALL)
        self.run = node.run(jobs=[SMALL])
        self.start = datetime.now(UTC) - timedelta(hours=4)
        self.serial = itertools.count()

    def job(self, letter, op, common):
        template = self.failed if letter in "FX" else self.passed
        verdict = VERDICTS[letter]
        own = {"id": str(uuid.uuid4()), "case": case_of(op), "verdict": verdict}
        own |= {"counts_as": "xfail"} if letter == "X" else {}
        own["spec"] = template["spec"] | common | {"op": op}
        return template | own

    def push(self, night, host, letters, *, labels=None, target="npu", timings=(), **fields):
        """A run with a job for each of OPS that has a letter of VERDICTS, and not a space. X is a
        failure that was expected. The build is cNIGHT unless the labels have a commit."""
        when = self.start + timedelta(days=night - self.last, seconds=next(self.serial))
        stamp = {"created_at": when.isoformat(), "env": {"host": host, "target": target}}
        common = {"backend": "mine", "labels": {"commit": f"c{night}"} | (labels or {})}
        stamp_of_jobs = stamp | {"run": str(uuid.uuid4())}
        pairs = [pair for pair in zip(letters, OPS, strict=False) if pair[0] != " "]
        jobs = [self.job(letter, op, common) | stamp_of_jobs for letter, op in pairs]
        for job, timing in zip(jobs, timings, strict=False):
            job["timing"] = timing
        counted = [job.get("counts_as", job["verdict"]) for job in jobs]
        run = self.run | common | stamp | {"id": stamp_of_jobs["run"], "name": "nightly"}
        run["counts"] = {name: counted.count(name) for name in self.run["counts"]}
        run["verdict"] = next((v for v in ("fail", "error", "pass") if v in counted), "pass")
        run["total"] = len(jobs)
        run["summary"] = ", ".join(f"{n} {name}" for name, n in run["counts"].items() if n)
        run |= ({"shard": "0/1"} if "run_key" in fields else {}) | fields
        self.central.ok("POST", "/v1/import", export_of([run], jobs))
        return self.central.get(f"/v1/runs/{run['id']}").get("merged_run", run["id"])

    def time(self, nights, microseconds, *, host="b1", clock="kernel_ns", **fields):
        """Passing runs in which the first of OPS take these times. Gives the last."""
        timings = [{"kernel_ns": 9_000_000, clock: us * 1000, "total_ns": 1} for us in microseconds]
        letters = "P" * len(timings)
        return [self.push(n, host, letters, timings=timings, **fields) for n in nights][-1]

    def changes(self, run):
        """The ops and hosts of each kind of change that the run has."""
        changes = self.central.get(f"/v1/runs/{run}/changes")
        kinds = ("regressed", "fixed", "new", "missing")
        return {
            kind: [(item["op"], *item["hosts"]) for item in changes[kind]]
            for kind in kinds
            if changes[kind]
        }
