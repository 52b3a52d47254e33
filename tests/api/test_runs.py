"""Runs: expansion, turns, open runs, cancellation, and resuming."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import SMALL, eventually, pack

ONE_MOD_TWO = {"op": "remainder", "shapes": [[2]], "inputs": [{"values": [1]}, {"values": [2]}]}


def sizes(count, **entry):
    return [{"op": "neg", "matrix": {"shapes": [[[n]] for n in range(count)]}, **entry}]


def counts(run):
    return {name: count for name, count in run["counts"].items() if count}


def members(daemon, run):
    return daemon.items(f"/v1/jobs?run={run['id']}")


def test_each_job_of_a_suite_runs_once(daemon):
    run = daemon.run(name="sizes", labels={"commit": "ab12"}, jobs=sizes(300))
    assert (run["verdict"], run["total"], counts(run)) == ("pass", 300, {"pass": 300})
    jobs = members(daemon, run)
    assert sorted(job["spec"]["shapes"][0][0] for job in jobs) == list(range(300))
    assert {job["spec"]["labels"]["commit"] for job in jobs} == {"ab12"}
    assert daemon.get(f"/v1/runs/{run['id']}") == run


def test_one_job_that_cannot_run_here_refuses_the_suite(daemon):
    for bad in ({"backend": "absent"}, {"shapes": [[2**38]]}):
        status, problem = daemon.request("POST", "/v1/runs", {"jobs": [SMALL, SMALL | bad]})
        assert (status, problem["pointer"][:8]) == (422, "/jobs/1/")
    assert daemon.items("/v1/runs") == daemon.items("/v1/jobs") == []


def test_runs_and_single_jobs_take_turns(gated):
    long = gated.post("runs", {"backend": "gate", "jobs": sizes(200)})
    eventually(lambda: len(members(gated, long)) > 8)
    assert len(members(gated, long)) < 200
    short = gated.post("runs", {"backend": "gate", "jobs": sizes(2)})
    single = gated.post("jobs", SMALL | {"backend": "gate"})
    eventually(lambda: len(members(gated, short)) == 2)
    gated.gate.touch()
    assert gated.finish("runs", long)["verdict"] == "skip"
    ends = sorted(job["finished_at"] for job in members(gated, long))
    for job in [gated.finish("jobs", single), *members(gated, short)]:
        assert job["finished_at"] <= ends[4]


@pytest.mark.parametrize(
    ("outputs", "verdict", "expected"),
    [
        ([], "skip", {}),
        ([(1, None), (0, "fail")], "pass", {"pass": 1, "xfail": 1}),
        ([(1, "fail")], "fail", {"xpass": 1}),
        ([(0, None), (None, None)], "fail", {"fail": 1, "cancelled": 1}),
        ([(1, None), (None, None)], "error", {"pass": 1, "cancelled": 1}),
    ],
)
def test_an_open_run_counts_the_jobs_that_join_it(daemon, outputs, verdict, expected):
    status, run = daemon.request("POST", "/v1/runs?wait=300", {"open": True, "backend": "external"})
    assert (status, run["state"]) == (202, "open")
    for value, expect in outputs:
        spec = ONE_MOD_TWO | {"run": run["id"]} | ({"expect": expect} if expect else {})
        path = "/v1/jobs/" + daemon.ok("POST", "/v1/jobs", spec)["id"]
        if value is None:
            daemon.ok("POST", path + "/cancel")
        else:
            daemon.ok("PUT", path + "/output", pack("float32", [value] * 2))
    daemon.restart()
    run = daemon.ok("POST", f"/v1/runs/{run['id']}/close")
    assert (run["state"], run["verdict"], counts(run)) == ("done", verdict, expected)


def test_a_closed_run_takes_no_jobs_but_a_retried_post_still_finds_its_own(gated):
    run = gated.post("runs", {"open": True, "backend": "gate", "jobs": [SMALL]})
    spec, key = SMALL | {"run": run["id"], "backend": "builtin"}, {"Idempotency-Key": "a"}
    job = gated.ok("POST", "/v1/jobs", spec, key)
    assert gated.ok("POST", f"/v1/runs/{run['id']}/close?wait=0")["state"] == "running"
    gated.restart()
    assert gated.ok("POST", "/v1/jobs", spec, key) == job
    for headers in ({}, {"Idempotency-Key": "b"}):
        status, problem = gated.request("POST", "/v1/jobs", spec, headers)
        assert (status, problem["pointer"]) == (409, "/run")
    gated.gate.touch()
    assert counts(gated.finish("runs", run)) == {"pass": 1, "skip": 1}


def test_a_long_body_joins_a_run_with_no_other_traffic(start_daemon):
    daemon = start_daemon("--idle-timeout", 1000)
    joiner = json.dumps(SMALL | {"run": daemon.post("runs", {"open": True})["id"]})
    assert daemon.ok("POST", "/v1/jobs", joiner.ljust(100_000))["verdict"] == "pass"


def test_long_lists_of_values_reach_members_and_joiners_whole(daemon):
    inputs = [{"values": [n / 8 for n in range(30_000)]}]
    run = daemon.post("runs", {"open": True, "inputs": inputs, "jobs": sizes(3)})
    joiner = {"op": "neg", "shape": [4], "run": run["id"]}
    status, problem = daemon.request("POST", "/v1/jobs", joiner | {"dtype": "bool"})
    assert (status, problem["pointer"]) == (422, "/dtype")
    daemon.job(**joiner)
    assert counts(daemon.ok("POST", f"/v1/runs/{run['id']}/close")) == {"pass": 4}
    assert [job["spec"]["inputs"] for job in members(daemon, run)] == [inputs] * 4


def test_an_external_suite_is_answered_once_all_its_jobs_await_uploads(daemon):
    suite = {"backend": "external", "jobs": sizes(100)}
    status, run = daemon.request("POST", "/v1/runs?wait=300", suite)
    assert (status, run["state"]) == (202, "running")
    assert [job["state"] for job in members(daemon, run)] == ["awaiting_upload"] * 100


@pytest.mark.parametrize("crash", [False, True])
def test_cancelling_a_run_ends_its_jobs(gated, crash):
    run = gated.post("runs", {"jobs": [SMALL, *sizes(500, backend="gate")]})
    path = f"/v1/runs/{run['id']}"
    eventually(lambda: gated.get(path)["counts"]["pass"])
    gated.ok("POST", path + "/cancel?wait=0")
    if crash:
        gated.restart()
    run = gated.finish("runs", run)
    assert (run["state"], run["verdict"]) == ("cancelled", "error")
    assert counts(run) == {"pass": 1, "cancelled": 500}
    assert {job["state"] for job in members(gated, run)} == {"done", "cancelled"}


def test_a_half_done_run_resumes_with_its_seeds(gated):
    suite = {"jobs": [*sizes(50), *sizes(80, op="abs", backend="gate"), *sizes(50, op="relu")]}
    run = gated.post("runs", suite)
    eventually(lambda: gated.get(f"/v1/runs/{run['id']}")["counts"]["pass"] >= 50)
    gated.restart()
    gated.gate.touch()
    run = gated.finish("runs", run)
    assert (run["total"], counts(run)) == (180, {"pass": 100, "skip": 80})
    resumed, unbroken = (
        sorted((job["case"], str(job["spec"]["seed"])) for job in members(gated, each))
        for each in (run, gated.run(seed=run["seed"], **suite))
    )
    assert resumed == unbroken


def test_a_long_poll_on_a_merged_run_waits_for_its_last_shard(daemon):
    suite = {"name": "nightly", "run_key": "monday", "jobs": sizes(7)}
    assert daemon.run(shard="1/2", **suite)["state"] == "done"
    (merged,) = daemon.items("/v1/runs")
    assert (merged["state"], merged["missing_shards"]) == ("incomplete", [0])
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(daemon.get, f"/v1/runs/{merged['id']}?wait=100")
        daemon.run(shard="0/2", **suite)
        assert (poll.result()["state"], counts(poll.result())) == ("done", {"pass": 7})


def test_every_op_on_one_shape_leaves_out_those_that_need_their_own(daemon):
    run = daemon.run(jobs=[{"op": "*", "shapes": [[5, 7]], "dtype": "float32"}])
    ops = {job["spec"]["op"] for job in members(daemon, run)}
    assert run["verdict"] == "pass" and {"exp", "softmax"} <= ops and "attention" not in ops
