#!/usr/bin/env python3
"""Stores the built daemon's database and export under releases/, for later releases to open."""

import gzip
import json
import tempfile

from harness import ROOT, SMALL, Daemon, pack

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


def main():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, "--host-name", "node7", "--target", "cpu").start()
        try:
            replies = {route: daemon.get(route) for route in fill(daemon)}
            export = daemon.get("/v1/export")
        finally:
            daemon.close()
        files = {
            "keval.db": daemon.db.read_bytes(),
            "export.jsonl": export,
            "replies.json": json.dumps(replies).encode(),
        }
    release = ROOT / "tests/api/releases" / replies["/v1/jobs"]["items"][0]["env"]["version"]
    release.mkdir(parents=True)
    for name, data in files.items():
        (release / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    main()
