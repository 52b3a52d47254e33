#!/usr/bin/env python3
"""Stores the built daemon's database and export under releases/, for later releases to open; a
database whose old jobs --retain has deleted; one that has had enough jobs for the ledger to have
views; and one with stored tensors. An existing folder is left alone."""

import gzip
import json
import random
import tempfile
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from exports import export_of
from harness import ROOT, SMALL, Daemon, eventually, pack

EXTERNAL = SMALL | {"shapes": [[2]], "inputs": [{"values": [1]}, {"values": [2]}]}
SUITE = {"name": "nightly", "jobs": [SMALL, SMALL | {"dtype": "int32"}, SMALL | {"op": "abs"}]}


def fill(daemon):
    """Gives the routes whose replies are recorded."""
    for value in (1, 0, 0):
        daemon.judge(pack("float32", [value] * 2), **EXTERNAL, labels={"commit": f"é{value}"})
    daemon.job(op="exponential", shapes=[[1000]], seed="18446744073709551615")
    daemon.job(op="heaviside", dtype="bfloat16", seed=1)
    daemon.run(**SUITE)
    second = daemon.run(name="nightly", jobs=[SMALL, SMALL | {"dtype": "float16"}])
    for shard in ("0/3", "0/3", "2/3"):
        daemon.run(**SUITE | {"name": "sharded"}, shard=shard, run_key="monday")
    waiting = daemon.ok("POST", "/v1/jobs", EXTERNAL | {"backend": "external"})
    daemon.finish("jobs", daemon.ok("POST", f"/v1/jobs/{waiting['id']}/cancel"))
    return [
        "/v1/jobs",
        "/v1/jobs?label=commit:%C3%A90",
        "/v1/runs",
        "/v1/cases",
        "/v1/history?group_by=op,host",
        "/v1/history?group_by=op&since=2000-01-01",
        "/v1/history?group_by=label:commit&bucket=day",
        f"/v1/runs/{second['id']}/changes",
    ]


def aged_jobs(template, cutoff):
    """Over four days, most of them before the cutoff. The earliest cases never run again, and have
    more cases after them than a list first looks among."""
    rng, count = random.Random(1), 1500
    for number in range(count):
        created = cutoff + timedelta(hours=1) * (96 * number // count - 72.5)
        labels = {"board": rng.choice("ab"), "commit": f"c{number // 200}"}
        spec = {"op": "exp" if number % 7 else "abs", "dtype": "float32", "backend": "mine"}
        yield {
            "id": str(uuid.UUID(int=number)),
            "state": "done",
            "verdict": rng.choices(["pass", "fail", "skip", "error"], [20, 2, 1, 1])[0],
            "case": f"{number if number < 1300 else number % 50 + 50:016x}",
            "spec": spec | {"labels": labels if number % 9 else {}},
            "env": template["env"] | {"host": f"node{number // 400}"},
            "created_at": created.isoformat(),
        }


def import_and_expire(daemon, export, cutoff):
    daemon.ok("POST", "/v1/import", export)
    daemon.stop()
    daemon.flags += ["--retain", "30"]
    daemon.start()
    until = int(cutoff.timestamp() * 1000)
    eventually(lambda: not daemon.get(f"/v1/jobs?until={until}")["items"])


def fill_and_expire(daemon):
    cutoff = datetime.now(UTC) - timedelta(days=30)
    jobs = list(aged_jobs(daemon.job(**SMALL), cutoff))
    import_and_expire(daemon, export_of(jobs=jobs), cutoff)
    day = (cutoff - timedelta(days=1)).date()
    return [
        "/v1/history",
        "/v1/history?bucket=day&group_by=op,host,label:board",
        "/v1/history?group_by=label:commit&label=board:a&verdict=fail,error",
        f"/v1/history?group_by=op&since={day}",
        f"/v1/history?group_by=op&until={day}",
        f"/v1/history?bucket=day&since={day}T00:00:01Z",
        f"/v1/history?bucket=day&until={day}T23:00:00Z",
        f"/v1/history?case={60:016x}",
        "/v1/jobs?verdict=fail",
        "/v1/jobs?host=node0",
        "/v1/cases?limit=1&status=failing&label=commit:c0",
        "/v1/cases?limit=1&verdict=pass&label=commit:c0&op=abs",
    ]


def many_jobs(template, cutoff):
    """Ten days' worth that expire, and then 60 that stay, in runs of five. They follow patterns,
    which keeps the file small."""
    runs, jobs, expiring = [], [], 65_500
    for number in range(expiring + 60):
        day = number // 6550 - 11 if number < expiring else 1 + number % 60 // 20
        labels = {"board": "ab"[number % 2], "commit": f"c{number // 400}"}
        common = {"backend": "mine", "labels": labels, "state": "done"}
        common["created_at"] = (cutoff + timedelta(days=day)).isoformat()
        common["env"] = {"host": f"node{7 + number % 5}", "target": template["env"]["target"]}
        common["verdict"] = "pass" if number % 7 else "fail"
        if number >= expiring and number % 5 == 0:
            runs.append(common | {"id": str(uuid.UUID(int=10**9 + number)), "counts": {}})
        spec = common | {"op": ("exp", "abs", "log", "neg")[number % 4], "dtype": "float32"}
        own = {"id": str(uuid.UUID(int=number)), "case": f"{number % 20:016x}", "spec": spec}
        jobs.append(common | own | ({"run": runs[-1]["id"]} if runs else {}))
    return export_of(runs, jobs)


def fill_a_segment(daemon):
    cutoff = datetime.now(UTC) - timedelta(days=30)
    import_and_expire(daemon, many_jobs(daemon.job(**SMALL), cutoff), cutoff)
    return [
        "/v1/history?group_by=op,host",
        "/v1/history?group_by=label:commit,label:board",
        "/v1/history?bucket=day&group_by=label:board&op=exp&verdict=fail",
        f"/v1/history?group_by=host&since={(cutoff - timedelta(days=5)).date()}",
        f"/v1/history?bucket=day&case={3:016x}",
        f"/v1/jobs?case={3:016x}",
        "/v1/jobs?host=node8&op=abs",
        "/v1/jobs?verdict=fail&label=board:a",
        f"/v1/runs?case={3:016x}&label=board:a",
        f"/v1/runs?since={(cutoff + timedelta(days=2)).date()}&host=node7",
    ]


def start_a_plan(daemon):
    """Uploads a right output and a wrong one, for two small probes."""
    spec = {"op": "neg", "dtype": "int8", "backend": "external", "keep": True, "seed": 1}
    path = "/v1/jobs/" + daemon.post("jobs", spec)["id"]
    probes = daemon.get(f"{path}/probes")["items"]
    small = [p["probe"] for p in probes if 4 < p["tensors"]["output"]["bytes"] < 64]
    for number, error in zip(small, (0, 1), strict=False):
        right = daemon.get(f"{path}/probes/{number}/expected")
        daemon.ok("PUT", f"{path}/probes/{number}/output", bytes(byte ^ error for byte in right))
    return path


def fill_with_tensors(daemon):
    """A plan that has ended, and a plan and a case that await uploads."""
    daemon.job(**SMALL, keep=True)
    ended = start_a_plan(daemon)
    daemon.ok("POST", f"{ended}/report", {"verdict": "skip"})
    start_a_plan(daemon)
    spec = {"op": "neg", "shapes": [[2]], "backend": "external", "inputs": [{"upload": True}]}
    daemon.ok(
        "PUT", f"/v1/jobs/{daemon.post('jobs', spec)['id']}/inputs/0", pack("float32", [1, 2])
    )
    return [ended]


def record(filler, suffix):
    with tempfile.TemporaryDirectory() as folder:
        with closing(Daemon(folder, "--host-name", "node7", "--target", "cpu")) as daemon:
            replies = {route: daemon.get(route) for route in filler(daemon.start())}
            eventually(daemon.has_its_views)
            files = {} if suffix else {"export.jsonl": daemon.get("/v1/export")}
            version = daemon.get("/v1/jobs?backend=builtin")["items"][0]["env"]["version"]
        files |= {"keval.db": daemon.db.read_bytes(), "replies.json": json.dumps(replies).encode()}
        if filler is fill_with_tensors:
            spool = daemon.folder / "keval.db.files/jobs"
            stored = {str(p.relative_to(spool)): p.read_bytes().hex() for p in spool.glob("*/*")}
            files["files.json"] = json.dumps(stored).encode()
    release = ROOT / "tests/api/releases" / f"{version}{suffix}"
    if not release.exists():
        release.mkdir(parents=True)
        for name, data in files.items():
            (release / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


def main():
    record(fill, "")
    record(fill_and_expire, "-retained")
    record(fill_a_segment, "-long")
    record(fill_with_tensors, "-tensors")


if __name__ == "__main__":
    main()
