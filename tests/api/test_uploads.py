"""External kernels: uploads, reports, whole plans, the quota and expiry."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import SMALL, eventually, pack, read_reply

NEG = {"op": "neg", "shapes": [[2, 2]], "inputs": [{"values": [1, 2, 3, 4]}], "backend": "external"}
RIGHT = pack("float32", [-1, -2, -3, -4])


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def path_of(daemon, spec):
    reply = daemon.send("POST", "/v1/jobs?wait=300", spec)
    assert (reply.status, reply.body["state"]) == (202, "awaiting_upload")
    return reply.headers["Location"]


def stored_bytes(daemon):
    files = (daemon.folder / "keval.db.files").glob("*/**/*")
    return sum(file.stat().st_size for file in files if file.is_file())


def test_an_output_can_be_sent_again_but_not_changed(shared_daemon):
    path = path_of(shared_daemon, NEG) + "/output"
    for wrong in (b"", RIGHT[:-1], RIGHT + b"\0"):
        status, problem = shared_daemon.request("PUT", path, wrong)
        assert status == 422
        assert "needs 16 bytes" in problem["detail"]
        assert f"has {len(wrong)}" in problem["detail"]
    status, job = shared_daemon.request("PUT", path, RIGHT)
    assert (status, job["verdict"]) == (200, "pass")
    assert shared_daemon.request("PUT", path, RIGHT) == (200, job)
    assert shared_daemon.request("PUT", path, RIGHT[::-1])[0] == 409
    assert shared_daemon.get(path) == RIGHT


def test_a_hopeless_upload_is_refused_before_its_bytes_come(shared_daemon):
    for path, status in ((path_of(shared_daemon, NEG), 422), ("/v1/jobs/nobody", 404)):
        head = f"PUT {path}/output HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**9}\r\n\r\n"
        with shared_daemon.raw(head.encode()) as connection:
            assert read_reply(connection).status == status
        assert shared_daemon.request("PUT", path + "/output", bytes(20 << 20))[0] == status


def test_of_racing_uploads_one_wins(shared_daemon):
    path = path_of(shared_daemon, NEG) + "/output"
    bodies = [pack("float32", [n] * 4) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda body: shared_daemon.request("PUT", path, body)[0], bodies))
    assert sorted(statuses) == [200] + [409] * 7
    assert shared_daemon.get(path) == bodies[statuses.index(200)]


@pytest.mark.parametrize("suffix", ["", ".npy"])
def test_a_npy_file_fills_the_view(shared_daemon, suffix):
    path = path_of(shared_daemon, NEG | {"output": {"storage": [2, 3]}}) + "/output"
    right = np.asfortranarray(np.float32([[-1, -2], [-3, -4]]))
    assert shared_daemon.request("PUT", path + suffix, npy(right.astype("f8")))[0] == 422
    assert shared_daemon.ok("PUT", path + suffix, npy(right))["verdict"] == "pass"
    assert shared_daemon.get(path) == pack("float32", [-1, -2, 0, -3, -4, 0])


def test_a_npy_file_is_not_taken_for_raw_bytes_of_the_same_size(shared_daemon):
    path = path_of(shared_daemon, NEG | {"shapes": [[64]]})
    body = npy(np.zeros(64, "float16"))
    assert len(body) == 64 * 4
    assert shared_daemon.request("PUT", path + "/output", body)[0] == 422


def test_uploads_outlast_a_crash_and_come_in_any_order(daemon):
    x = np.random.default_rng(1).standard_normal(300_000).astype("float32")
    path = path_of(daemon, NEG | {"shapes": [[x.size]], "inputs": [{"upload": True}]})
    status, job = daemon.request("PUT", path + "/output", -x)
    assert (status, job["state"]) == (202, "awaiting_upload")
    assert "uploaded yet" in daemon.request("GET", path + "/expected")[1]["detail"]
    daemon.restart()
    pieces = (x[start : start + 999].tobytes() for start in range(0, x.size, 999))
    daemon.ok("PUT", path + "/inputs/0?wait=0", pieces)
    daemon.restart()
    assert daemon.finish("jobs", job)["verdict"] == "pass"
    assert daemon.get(path + "/expected") == (-x).tobytes()


def test_a_built_in_kernel_takes_uploaded_inputs(shared_daemon):
    spec = NEG | {"backend": "builtin", "inputs": [{"upload": True}], "keep": True}
    path = path_of(shared_daemon, spec)
    assert shared_daemon.request("PUT", path + "/output", RIGHT)[0] == 409
    assert shared_daemon.request("POST", path + "/report", {"verdict": "skip"})[0] == 409
    assert shared_daemon.ok("PUT", path + "/inputs/0", RIGHT)["verdict"] == "pass"
    assert shared_daemon.get(path + "/output") == pack("float32", [1, 2, 3, 4])


def test_uploads_that_the_job_has_no_place_for_are_refused(shared_daemon):
    path = path_of(shared_daemon, NEG)
    assert "upload" in shared_daemon.request("PUT", path + "/inputs/0", RIGHT)[1]["detail"]
    assert shared_daemon.request("PUT", path + "/inputs/1", RIGHT)[0] == 404
    shared_daemon.ok("POST", path + "/cancel")
    assert shared_daemon.request("PUT", path + "/output", RIGHT)[0] == 409


def test_an_uploaded_expected_replaces_the_reference(shared_daemon):
    path = path_of(shared_daemon, NEG)
    assert shared_daemon.request("PUT", path + "/expected", bytes(16))[0] == 202
    assert shared_daemon.ok("PUT", path + "/output", RIGHT)["stats"]["mismatches"] == 4


@pytest.mark.parametrize("verdict", ["skip", "fail", "error"])
def test_a_report_stands_in_for_an_output(shared_daemon, verdict):
    path = path_of(shared_daemon, NEG)
    assert shared_daemon.request("POST", path + "/report", {"verdict": "pass"})[0] == 422
    assert shared_daemon.request("POST", path + "/report", {"device": "board 7"})[0] == 202
    report = {"verdict": verdict, "message": "the link dropped"}
    job = shared_daemon.ok("POST", path + "/report", report)
    assert (job["verdict"], job["env"]["device"]) == (verdict, "board 7")
    assert "the link dropped" in job["summary"]
    assert shared_daemon.ok("POST", path + "/report", report) == job
    assert shared_daemon.request("PUT", path + "/output", RIGHT)[0] == 409


def test_an_external_kernel_takes_a_whole_plan(daemon):
    path = path_of(daemon, {"op": "neg", "dtype": "int8", "backend": "external"})
    first, *rest = (f"{path}/probes/{p['probe']}" for p in daemon.get(path + "/probes")["items"])
    for probe in rest:
        assert daemon.request("PUT", probe + "/output", daemon.get(probe + "/expected"))[0] == 202
    job = daemon.ok("POST", first + "/report", {"verdict": "skip", "message": "not offered"})
    assert (job["verdict"], job["probes"]["pass"], job["probes"]["skip"]) == ("pass", len(rest), 1)


def test_a_report_on_a_plan_covers_the_probes_that_are_left(shared_daemon):
    path = path_of(shared_daemon, {"op": "neg", "backend": "external"})
    job = shared_daemon.ok("POST", path + "/report", {"verdict": "error", "message": "no board"})
    assert (job["state"], job["verdict"]) == ("done", "error")


def test_finished_uploads_make_room_but_kept_and_awaited_ones_stay(start_daemon):
    daemon = start_daemon("--upload-quota", 4500)
    spec = NEG | {"shapes": [[250]]}
    kept = daemon.judge(bytes(1000), **spec, keep=True)
    plain = [daemon.judge(bytes(1000), **spec) for _ in range(8)]
    statuses = [daemon.request("GET", f"/v1/jobs/{j['id']}/output")[0] for j in (kept, *plain)]
    assert (statuses[:2], statuses[-1]) == ([200, 404], 200)

    daemon.restart()
    paths = [path_of(daemon, spec) for _ in range(4)]
    replies = [daemon.send("PUT", path + "/expected", bytes(1000)) for path in paths]
    assert [reply.status for reply in replies] == [202, 202, 202, 429]
    assert replies[-1].headers["Retry-After"]
    daemon.ok("POST", paths[0] + "/cancel")
    assert daemon.request("PUT", paths[-1] + "/expected", bytes(1000))[0] == 202
    assert stored_bytes(daemon) <= 4500

    assert daemon.request("PUT", paths[-1] + "/output", bytes(4501))[0] == 413
    assert daemon.request("POST", "/v1/jobs", NEG | {"shapes": [[2000]]})[0] == 422


def test_an_abandoned_upload_leaves_nothing_and_can_be_tried_again(start_daemon):
    daemon = start_daemon("--idle-timeout", 3)  # a hang-up that comes with data shows only by this
    path = path_of(daemon, NEG | {"shapes": [[1 << 18]]}) + "/output"
    head = f"PUT {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {1 << 20}\r\n\r\n".encode()
    scratch = daemon.folder / "keval.db.files/scratch"
    with daemon.raw(head + bytes(600_000)):
        eventually(lambda: list(scratch.iterdir()))
    eventually(lambda: not list(scratch.iterdir()))
    with daemon.raw(head + RIGHT * (1 << 16)) as connection:
        assert read_reply(connection).body["verdict"] == "pass"


def test_what_is_left_waiting_expires_and_retention_takes_its_files(start_daemon):
    daemon = start_daemon("--upload-expiry", 1)
    run = daemon.post("runs", {"open": True, "jobs": [SMALL]})
    path = path_of(daemon, NEG)
    daemon.ok("PUT", path + "/expected", RIGHT)
    job = daemon.get(path + "?wait=100")
    assert job["verdict"] == "error"
    assert "didn't arrive" in job["summary"]
    assert daemon.get(f"/v1/runs/{run['id']}?wait=100")["verdict"] == "error"
    assert stored_bytes(daemon) == len(RIGHT)

    daemon.flags = ["--retain", "0.000001"]
    daemon.restart()
    eventually(lambda: not list((daemon.folder / "keval.db.files/jobs").iterdir()))
    assert daemon.request("GET", path)[0] == 404
