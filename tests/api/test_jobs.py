"""A job's way through the daemon: waiting, cancelling, scheduling, and its tensors."""

import io
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import SMALL, eventually

HELD = SMALL | {"backend": "gate"}
ENDLESS = {"op": "exp", "shapes": [[1 << 22]], "repeat": 1000}


def test_a_finished_job_is_stored_as_it_was_answered(daemon):
    reply = daemon.send("POST", "/v1/jobs", SMALL, {"Content-Type": "text/plain"})
    assert (reply.status, reply.body["verdict"]) == (200, "pass")
    assert uuid.UUID(reply.body["id"]).version == 7
    daemon.restart()
    assert daemon.get(f"/v1/jobs/{reply.body['id']}") == reply.body


def test_fresh_seeds_differ_and_fit_a_double(shared_daemon):
    seeds = {shared_daemon.job(op="neg", shapes=[[1]])["spec"]["seed"] for _ in range(20)}
    assert len(seeds) == 20
    assert max(seeds) < 2**53


@pytest.mark.parametrize("wait", [0, 0.01, 0.1])
def test_a_wait_that_runs_out_gives_202_and_the_job_goes_on(gated, wait):
    reply = gated.send("POST", f"/v1/jobs?wait={wait}", HELD)
    assert (reply.status, reply.body["verdict"]) == (202, None)
    assert reply.headers["Location"] == f"/v1/jobs/{reply.body['id']}"
    gated.restart()
    assert gated.get(reply.headers["Location"] + "?wait=0.05")["state"] == "running"
    with ThreadPoolExecutor(3) as pool:
        polls = [pool.submit(gated.get, reply.headers["Location"] + "?wait=100") for _ in range(3)]
        gated.gate.touch()
        assert [poll.result()["verdict"] for poll in polls] == ["skip"] * 3


def test_a_plugin_takes_one_job_at_a_time_and_holds_up_no_other_backend(gated):
    first, second = gated.post("jobs", HELD), gated.post("jobs", HELD)
    gated.await_state(first, "running")
    assert gated.job(**SMALL)["verdict"] == "pass"
    assert gated.get(f"/v1/jobs/{second['id']}")["state"] == "queued"
    (listed,) = eventually(lambda: gated.items("/v1/jobs?state=running"))
    assert listed["id"] == first["id"]


def test_cancelling_lasts_whatever_the_state(gated):
    running = gated.post("jobs", HELD)
    gated.await_state(running, "running")
    jobs = [gated.post("jobs", HELD), gated.post("jobs", SMALL | {"backend": "external"}), running]
    for job in jobs * 2:
        status, cancelled = gated.request("POST", f"/v1/jobs/{job['id']}/cancel?wait=0")
        assert (status, cancelled["state"], cancelled["verdict"]) == (200, "cancelled", None)
    gated.restart()
    assert [job["state"] for job in gated.items("/v1/jobs")] == ["cancelled"] * 3


def test_cancelling_leaves_a_finished_job_alone(shared_daemon):
    job = shared_daemon.job(**SMALL)
    assert shared_daemon.ok("POST", f"/v1/jobs/{job['id']}/cancel") == job


def test_small_jobs_and_reads_pass_a_sweep_on_one_thread(start_daemon):
    daemon = start_daemon("--threads", 1)
    sweep = daemon.post("jobs", {"op": "exp", "inputs": "exhaustive"})
    path = f"/v1/jobs/{sweep['id']}"
    for size in (64, 100_000):
        assert daemon.job(**SMALL | {"shapes": [[size]]})["verdict"] == "pass"
    assert len(daemon.items("/v1/jobs")) == 3
    assert eventually(lambda: daemon.get(path).get("progress")) < 1
    assert daemon.ok("POST", path + "/cancel")["state"] == "cancelled"


def test_results_do_not_depend_on_the_threads(start_daemon):
    spec = {"op": "tanh", "shapes": [[300_001]], "seed": 3}
    one, five = (start_daemon("--threads", n).job(**spec) for n in (1, 5))
    assert (one["stats"], one["worst"]) == (five["stats"], five["worst"])


def test_jobs_wait_for_memory_and_one_that_can_never_fit_is_refused(start_daemon):
    daemon = start_daemon("--memory-limit", "64M", "--threads", 2)
    status, problem = daemon.request("POST", "/v1/jobs", SMALL | {"shapes": [[1 << 24]]})
    assert (status, problem["pointer"]) == (422, "/shapes")
    assert str(64 << 20) in problem["detail"]
    large = ENDLESS | {"shapes": [[5 << 20]]}
    first, second = daemon.post("jobs", large), daemon.post("jobs", large | {"repeat": 1})
    daemon.await_state(first, "running")
    assert daemon.job(**SMALL)["verdict"] == "pass"
    assert daemon.get(f"/v1/jobs/{second['id']}")["state"] == "queued"
    daemon.ok("POST", f"/v1/jobs/{first['id']}/cancel")
    assert daemon.finish("jobs", second)["verdict"] == "pass"


def test_an_idempotency_key_gives_one_job_to_racing_clients_and_after_a_crash(daemon):
    def post(_=None, path="/v1/jobs", body=SMALL):
        return daemon.request("POST", path, body, {"Idempotency-Key": "night 1"})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, range(16)))
    daemon.restart()
    assert [*replies, post()] == [(200, daemon.items("/v1/jobs")[0])] * 17
    assert post(body=SMALL | {"seed": 2})[0] == 422
    assert post(path="/v1/runs", body={"jobs": [SMALL]})[0] == 422
    assert (len(daemon.items("/v1/jobs")), daemon.items("/v1/runs")) == (1, [])


def test_a_long_request_is_answered_like_a_short_one(gated):
    values = list(range(30_000))
    spec = {"op": "neg", "shapes": [[len(values)]], "inputs": [{"values": values}]}
    assert gated.tensor(gated.job(**spec), "expected", "float32").tolist() == [-v for v in values]
    held = gated.post("jobs", spec | {"backend": "gate"})
    assert gated.get(f"/v1/jobs/{held['id']}")["spec"]["inputs"][0]["values"] == values


def test_raw_tensors_are_whole_storages_and_npy_files_are_views(shared_daemon):
    job = shared_daemon.job(
        op="neg",
        dtype="int32",
        shapes=[[2, 2]],
        inputs=[{"values": [1, 2, 3, 4], "strides": [1, 2]}],
        output={"storage": [2, 3]},
        keep=True,
    )
    assert shared_daemon.tensor(job, "inputs/0", "int32").tolist() == [1, 3, 2, 4]
    for name in ("expected", "output"):
        assert shared_daemon.tensor(job, name, "int32").tolist() == [-1, -2, 0, -3, -4, 0]
    for name, sign in (("inputs/0", 1), ("expected", -1), ("output", -1)):
        array = np.load(io.BytesIO(shared_daemon.get(f"/v1/jobs/{job['id']}/{name}.npy")))
        assert (array.dtype, (array * sign).tolist()) == ("int32", [[1, 2], [3, 4]])


def test_an_empty_tensor_can_be_fetched(shared_daemon):
    job = shared_daemon.job(op="neg", shapes=[[0, 3]], keep=True)
    for name in ("inputs/0", "expected", "output"):
        assert shared_daemon.get(f"/v1/jobs/{job['id']}/{name}") == b""
        npy = shared_daemon.get(f"/v1/jobs/{job['id']}/{name}.npy")
        assert np.load(io.BytesIO(npy)).shape == (0, 3)


@pytest.mark.parametrize(
    ("spec", "path", "word"),
    [
        (SMALL, "output", "keep"),
        (SMALL, "inputs/2", "2 inputs"),
        (SMALL, "inputs/-1", "inputs/K"),
        (SMALL, "expected.bin", ".npy"),
        (SMALL, "probes", "single case"),
        (SMALL, "probes/0/expected", "single case"),
        ({"op": "exponential", "shapes": [[8]]}, "expected", "sampler"),
        ({"op": "neg", "backend": "external"}, "inputs/0", "probes"),
        ({"op": "neg", "backend": "external"}, "probes/99999/expected", "numbered from 0"),
        ({"op": "neg", "backend": "external"}, "probes/first/expected", "number"),
    ],
)
def test_a_missing_tensor_is_explained(shared_daemon, spec, path, word):
    job = shared_daemon.ok("POST", "/v1/jobs", spec)
    status, problem = shared_daemon.request("GET", f"/v1/jobs/{job['id']}/{path}")
    assert status == 404
    assert word in problem["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/jobs/nobody", 404),
        ("GET", "/v1/runs/nobody?wait=100", 404),
        ("POST", "/v1/jobs/nobody/cancel", 404),
        ("POST", "/v1/runs/nobody/close", 404),
        ("PUT", "/v1/jobs/nobody/output", 404),
        ("GET", "/v1/jobs/%ff%0a/expected", 404),
        ("GET", "/v1/nothing", 404),
        ("DELETE", "/v1/jobs", 405),
        ("GET", "/v1/jobs/nobody/cancel", 405),
        ("POST", "/v1/jobs", 400),
        ("GET", "/v1/jobs/nobody?wait=soon", 422),
        ("GET", "/v1/jobs/nobody?wait=nan", 422),
        ("GET", "/v1/jobs/nobody?wait=-1", 422),
        ("GET", "/v1/jobs/nobody?wiat=1", 422),
        ("GET", "/v1/jobs?op=a%00b", 422),
    ],
)
def test_a_bad_request_gets_a_problem_document(shared_daemon, method, path, status):
    reply = shared_daemon.send(method, path)
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/problem+json")
    assert reply.body["detail"]
    assert ("Allow" in reply.headers) == (status == 405)


def test_the_daemon_describes_itself(gated):
    kinds = {item["name"]: item["kind"] for item in gated.get("/v1/backends")["items"]}
    assert kinds.items() >= {"builtin": "builtin", "gate": "plugin", "external": "external"}.items()
    assert gated.get("/healthz")["status"] == "ok"
    assert gated.get("/v1/ops/TPOWS") in gated.get("/v1/ops/")["items"]
    assert "/v1/jobs" in gated.get("/v1/openapi.json")["paths"]
    assert "properties" in gated.get("/v1/schemas/job.json")
    page, head = gated.send("GET", "/?view=runs"), gated.send("HEAD", "/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert (head.data, head.headers["Content-Length"]) == (b"", str(len(page.data)))


def test_an_id_may_be_in_capitals_but_no_longer(shared_daemon):
    job = shared_daemon.job(**SMALL)
    assert shared_daemon.get(f"/v1/jobs/{job['id'].upper()}") == job
    assert shared_daemon.get(f"/v1/jobs/{job['id'].upper()}/inputs/0")
    assert shared_daemon.request("GET", f"/v1/jobs/{job['id']}0")[0] == 404


def test_bits_give_an_input_its_very_bytes(shared_daemon):
    job = shared_daemon.job(op="neg", dtype="half", shape=[3], inputs=[{"bits": ["0x7c01", 1]}])
    assert list(shared_daemon.tensor(job, "inputs/0", "uint16")) == [0x7C01, 1, 0x7C01]
