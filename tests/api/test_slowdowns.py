"""Slowdowns on a farm: finding, listing and accepting them, from the API and the command line."""

import gzip
import sqlite3
from contextlib import closing

import pytest
from command_line import Keval
from harness import ROOT, SMALL, pack
from nights import Nights, case_of

WHY = {"reason": "more exact"}


@pytest.fixture
def nights(daemon, shared_daemon):
    """exp and log take 100 µs on two targets. Since night 10, exp takes 135 on npu."""
    made = Nights(daemon, shared_daemon, last=20)
    made.time(range(13), [100, 100], target="gpu")
    made.time(range(10), [100, 100])
    made.time(range(10, 13), [135, 100])
    return made


def slowdowns(daemon, query=""):
    return [
        (item["op"], item["first_slow"]["build"], item["usual_ns"], item["slow_ns"])
        for item in daemon.items(f"/v1/slowdowns?{query}")
    ]


def test_a_step_is_listed_until_it_recovers(daemon, nights):
    (item,) = daemon.items("/v1/slowdowns")
    assert (item["case"], item["target"], item["ratio"]) == (case_of("exp"), "npu", 1.35)
    assert [item[side]["build"] for side in ("last_fast", "first_slow")] == ["c9", "c10"]
    assert [time["ns"] for time in item["times"]] == [100_000] * 10 + [135_000] * 3
    assert daemon.get("/v1/morning")["slowdowns"] == {"count": 1, "items": [item]}
    assert daemon.get("/v1/morning?target=gpu")["slowdowns"] == {"count": 0, "items": []}
    assert b'keval_slowdowns{backend="mine",target="npu",first_slow="c10"} 1\n' in daemon.get(
        "/metrics"
    )
    nights.time(range(13, 18), [135, 100])
    daemon.restart()
    assert slowdowns(daemon) == [("exp", "c10", 100_000, 135_000)]
    nights.time(range(18, 20), [100, 100])
    assert slowdowns(daemon) == []


def test_the_list_is_filtered_and_paged(daemon, nights):
    run = nights.time(range(13, 16), [100, 300], target="gpu")
    exp, log = ("exp", "c10", 100_000, 135_000), ("log", "c13", 100_000, 300_000)
    first = daemon.get("/v1/slowdowns?limit=1")
    second = daemon.get(f"/v1/slowdowns?limit=1&cursor={first['next']}")
    assert sorted(item["op"] for item in first["items"] + second["items"]) == ["exp", "log"]
    assert second["next"] is None
    for query in ("op=log", "target=gpu", "first_slow=c13", f"case={case_of('log')}", f"run={run}"):
        assert slowdowns(daemon, query) == [log]
    assert slowdowns(daemon, "backend=builtin") == slowdowns(daemon, "dtype=int8") == []
    assert b",100000,300000,3.0,c12,c13," in daemon.get("/v1/slowdowns?format=csv")
    daemon.ok("POST", "/v1/retirements", WHY | {"case": case_of("log")})
    assert slowdowns(daemon) == [exp]


@pytest.mark.parametrize("clock", ["device_ns", "median_ns"])
def test_the_best_time_that_a_job_has_counts(daemon, shared_daemon, clock):
    nights = Nights(daemon, shared_daemon, last=20)
    nights.time(range(8), [20], clock=clock)
    (change,) = daemon.get(f"/v1/runs/{nights.time([8], [60], clock=clock)}/changes")["slower"]
    assert (change["before"][clock], change["after"][clock]) == (20_000, 60_000)
    assert slowdowns(daemon) == []
    nights.time([9, 10], [60], clock=clock)
    assert [(i["measure"], i["slow_ns"]) for i in daemon.items("/v1/slowdowns")] == [
        (clock, 60_000)
    ]


def test_times_that_are_reported_here_count_too(daemon):
    spec = SMALL | {"backend": "external", "op": "neg", "inputs": [{"values": [1]}]}
    for device_ns in [100_000] * 6 + [300_000] * 3:
        job = daemon.ok("POST", "/v1/jobs", spec)
        daemon.ok("POST", f"/v1/jobs/{job['id']}/report", {"kernel_ns": 1, "device_ns": device_ns})
        daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", pack("float32", [-1] * 64))
    assert slowdowns(daemon) == [("neg", None, 100_000, 300_000)]
    assert daemon.items("/v1/slowdowns")[0]["cpu"] == job["env"].get("cpu")


def test_a_bench_gives_its_median(daemon):
    first = daemon.run(jobs=[SMALL | {"bench": True}])
    (job,) = daemon.items(f"/v1/jobs?run={first['id']}")
    lone = daemon.run(name="other", jobs=[SMALL | {"op": "neg"}])
    (gone,) = daemon.get(f"/v1/runs/{lone['id']}/changes?baseline={first['id']}")["missing"]
    assert gone["before"]["median_ns"] == pytest.approx(job["timing"]["median_ns"], rel=0.01)


def test_an_acceptance_travels_in_an_export(daemon, nights, start_daemon):
    nights.time(range(13, 16), [135, 300])
    made = daemon.ok("POST", "/v1/acceptances", WHY | {"first_slow": "c10"})
    assert slowdowns(daemon) == [("log", "c13", 100_000, 300_000)]
    other = start_daemon()
    counts = other.ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert counts["acceptances"] == {"imported": 1, "skipped": 0}
    for route in ("/v1/slowdowns", "/v1/acceptances"):
        assert other.items(route) == daemon.items(route)
    daemon.ok("POST", f"/v1/acceptances/{made['id']}/withdraw")
    other.ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert len(slowdowns(other)) == len(slowdowns(daemon)) == 2


def test_an_acceptance_needs_a_reason_and_a_slowdown(daemon, nights):
    for body, words in (
        ({"op": "exp"}, "reason is missing"),
        (WHY, "needs a scope"),
        (WHY | {"first_slow": " "}, "is empty"),
        (WHY | {"host": "b1"}, "host"),
        (WHY | {"op": "exp", "target": "gpu"}, "nothing to accept"),
        (WHY | {"first_slow": "c9"}, "nothing to accept"),
    ):
        reply = daemon.send("POST", "/v1/acceptances", body)
        assert reply.status == 422 and words in reply.body["detail"]
    assert daemon.items("/v1/acceptances") == []


def test_the_gate_is_shut_until_the_slowdown_is_accepted(daemon, nights, tmp_path):
    keval = Keval(tmp_path, daemon.url)
    row = "exp float32 mine npu 100 us 135 us 1.35 c9 c10"
    for view in ("slowdowns", "morning"):
        assert row in " ".join(keval("history", view).stdout.split())
    gate = ("history", "changes", "--gate", "--target")
    keval(*gate, "npu")
    keval(*gate, "gpu", "--slowdowns")
    assert "1 slowdown on npu" in keval(*gate, "npu", "--slowdowns", status=1).stderr
    assert "goes with --gate" in keval.refusal("history", "--slowdowns")
    keval("accept", "--first-slow", "c10", "--op", "exp", "--reason", "more exact")
    keval(*gate, "npu", "--slowdowns")
    assert "op exp, first_slow c10" in keval("history", "acceptances").stdout


def test_an_upgrade_finds_the_slowdowns_of_the_past(start_daemon, tmp_path):
    """One job of a released database is copied for twelve nights."""
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((ROOT / "tests/api/releases/0.3.0/keval.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as db, db:
        (seq,) = db.execute("SELECT min(seq) FROM jobs WHERE outcome = 4").fetchone()
        for night in range(12):
            copy = db.execute(
                "INSERT INTO jobs (id, created_ms, outcome, case_hash, series, labels, kernel_ns)"
                " SELECT ?1, ?1, outcome, case_hash, series, labels, 1 FROM jobs WHERE seq = ?2",
                (night, seq),
            )
            db.execute(
                "INSERT INTO job_documents SELECT ?, json_set(document, '$.timing.device_ns', ?)"
                " FROM job_documents WHERE seq = ?",
                (copy.lastrowid, 50_000 if night < 8 else 90_000, seq),
            )
    (item,) = start_daemon(db=path).items("/v1/slowdowns")
    assert (item["first_slow"]["job"], item["usual_ns"], item["slow_ns"]) == ("8", 50_000, 90_000)
