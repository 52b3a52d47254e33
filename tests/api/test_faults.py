"""Whatever goes wrong, no acknowledged job is lost or doubled, and the database stays sound.

KEVAL_KILLS raises the number of kills, and KEVAL_FAULT_STEP=1 fails every allocation and write in
turn in place of a sample.
"""

import http.client
import itertools
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE_S, SMALL, eventually, pack, read_reply

KILLS = int(os.environ.get("KEVAL_KILLS", "6"))
FAULT_STEP = int(os.environ.get("KEVAL_FAULT_STEP", "0"))
CUT_OFF = (OSError, http.client.HTTPException)
HELD = SMALL | {"backend": "gate"}
EXTERNAL = {"op": "neg", "shapes": [[2]], "inputs": [{"values": [1]}], "backend": "external"}
RIGHT = pack("float32", [-1, -1])


def settle(daemon):
    """Every job, once all have ended."""
    for run in daemon.items("/v1/runs"):
        daemon.finish("runs", run)
    return [daemon.finish("jobs", job) for job in daemon.items("/v1/jobs")]


def insist(daemon, method, path, body, key=None):
    """Sends a request until it is acknowledged, as a careful client does."""

    def attempt():
        with suppress(*CUT_OFF):
            headers = {"Idempotency-Key": key} if key else {}
            status, reply = daemon.request(method, path, body, headers)
            assert status in (200, 202, 503), reply
            return status != 503 and reply
        return None

    return eventually(attempt)


def submit(daemon, number):
    """One of three kinds of work, labelled with its number. Gives the jobs that it makes."""
    labels, key = {"labels": {"n": str(number)}}, str(number)
    if number % 3 == 0:
        insist(daemon, "POST", "/v1/jobs?wait=0", SMALL | labels | {"shapes": [[20_000]]}, key)
        return 1
    if number % 3 == 1:
        suite = {"jobs": [SMALL | {"dtype": ["float32", "int32", "float16"]}]} | labels
        insist(daemon, "POST", "/v1/runs", suite, key)
        return 3
    job = insist(daemon, "POST", "/v1/jobs", EXTERNAL | labels, key)
    insist(daemon, "PUT", f"/v1/jobs/{job['id']}/output?wait=0", RIGHT)
    return 1


def assert_each_passed_once(jobs, submitted):
    numbered = [job for job in jobs if "n" in job["spec"].get("labels", {})]
    wanted = sorted(number for number, count in submitted.items() for _ in range(count))
    assert sorted(int(job["spec"]["labels"]["n"]) for job in numbered) == wanted
    assert [job["summary"] for job in jobs if job["verdict"] != "pass"] == []


def test_kills_at_random_moments_under_load(daemon):
    stop, numbers, submitted, answered = threading.Event(), itertools.count(), {}, []

    def submit_carefully():
        while not stop.is_set():
            number = next(numbers)
            submitted[number] = submit(daemon, number)

    def submit_plainly():
        while not stop.is_set():
            answered.append(insist(daemon, "POST", "/v1/jobs", SMALL))

    moments = random.Random(1)
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(work) for work in [submit_carefully] * 3 + [submit_plainly]]
        try:
            for _ in range(KILLS):
                time.sleep(moments.uniform(0.02, 0.25))
                daemon.restart()
        finally:
            stop.set()
        for client in clients:
            client.result()
    jobs = settle(daemon)
    assert_each_passed_once(jobs, submitted)
    by_id = {job["id"]: job for job in jobs}
    assert [by_id[job["id"]] for job in answered] == answered
    assert {run["counts"]["pass"] for run in daemon.items("/v1/runs")} == {3}
    assert daemon.integrity() == "ok"
    print(f"{KILLS} kills, {len(jobs)} jobs")


def test_sigterm_answers_everyone_and_the_work_resumes(gated):
    running = gated.post("jobs", HELD)
    gated.await_state(running, "running")
    poll = f"GET /v1/jobs/{running['id']}?wait=300 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    with ThreadPoolExecutor(2) as pool, gated.raw(poll) as polling, gated.raw(b"GET /"):
        job = pool.submit(gated.request, "POST", "/v1/jobs?wait=300", HELD)
        run = pool.submit(gated.request, "POST", "/v1/runs?wait=300", {"jobs": [HELD]})
        eventually(lambda: len(gated.items("/v1/jobs")) == 3)
        assert gated.stop() == 0
        assert (job.result()[0], run.result()[0], read_reply(polling).status) == (202, 202, 200)
    for _ in range(2):  # a clean stop is no crash, so the job isn't blamed
        gated.start().await_state(running, "running")
        assert gated.stop() == 0
    gated.gate.touch()
    assert [job["verdict"] for job in settle(gated.start())] == ["skip"] * 3


@pytest.mark.parametrize("in_company", [False, True])
def test_a_job_that_keeps_killing_the_daemon_becomes_an_error(gated, in_company):
    innocent = [gated.post("jobs", HELD) for _ in range(in_company)]
    gated.flags += [
        "--plugin-unconfined",
        "--plugin",
        f"fatal={BUILD / 'obstacle.so'},{gated.gate}",
    ]
    gated.stop()
    guilty = gated.start().post("jobs", SMALL | {"backend": "fatal"})
    gated.stop()
    gated.flags[-1] = f"fatal={BUILD / 'obstacle.so'},fatal"
    for crashes in range(4 if in_company else 2):
        if crashes == 2:
            gated.gate.touch()
        gated.launch()
        gated.await_end(-signal.SIGKILL)
    guilty = gated.start().finish("jobs", guilty)
    assert guilty["verdict"] == "error"
    assert "died 2 times" in guilty["summary"]
    assert [gated.finish("jobs", job)["verdict"] for job in innocent] == ["skip"] * in_company


@pytest.mark.release_only
@pytest.mark.parametrize(("death", "verdict"), [(signal.SIGSEGV, "error"), (signal.SIGKILL, None)])
def test_a_built_in_job_is_blamed_for_faults_but_not_for_kills(start_daemon, death, verdict):
    daemon = start_daemon(prefix=["prlimit", "--core=0"])
    path = "/v1/jobs/" + daemon.post("jobs", {"op": "sin", "inputs": "exhaustive"})["id"]
    for _ in range(2):
        eventually(lambda: daemon.get(path).get("progress"))
        daemon.end_by(death, -death)
        daemon.start()
    assert daemon.ok("POST", path + "/cancel")["verdict"] == verdict


def test_a_job_whose_plugin_has_gone_becomes_an_error(gated):
    job = gated.post("jobs", HELD)
    gated.flags = []
    gated.restart()
    assert gated.finish("jobs", job)["verdict"] == "error"


def test_a_job_restored_without_its_uploads_takes_them_again(gated):
    job = gated.post("jobs", EXTERNAL | {"backend": "gate", "inputs": [{"upload": True}]})
    path = f"/v1/jobs/{job['id']}/inputs/0"
    gated.ok("PUT", path + "?wait=0", RIGHT)
    eventually(lambda: gated.items("/v1/jobs?state=running"))
    gated.stop()
    shutil.rmtree(f"{gated.db}.files")
    gated.gate.touch()
    gated.start()
    eventually(lambda: gated.items("/v1/jobs?state=awaiting_upload"))
    assert gated.ok("PUT", path, RIGHT)["verdict"] == "skip"


def test_work_that_this_release_cannot_read_ends_as_an_error(gated):
    labels = {"labels": {"board": "a"}}
    job = gated.post("jobs", HELD | labels)
    suite = {"name": "n", "shard": "1/2", "jobs": [HELD | {"matrix": {"repeat": [2] * 200}}]}
    run = gated.post("runs", suite | labels)
    eventually(lambda: gated.items(f"/v1/jobs?run={run['id']}"))
    gated.stop()
    with closing(sqlite3.connect(gated.db)) as db, db:
        for table, column in ("job_documents", "document"), ("run_requests", "request"):
            db.execute(f"UPDATE {table} SET {column} = replace({column}, 'remainder', 'newer')")
    ended = gated.start().finish("jobs", job)
    assert (ended["verdict"], ended["case"]) == ("error", job["case"])
    assert ended["spec"] == job["spec"] | {"op": "newer"}
    assert "can't read its spec: op names an unknown op" in ended["summary"]
    assert gated.items("/v1/jobs?verdict=error&label=board:a") == [ended]
    cancelled = gated.finish("runs", run)
    assert (cancelled["verdict"], cancelled["counts"]["cancelled"]) == ("error", 100)
    for field in ("name", "shard", "seed", "labels", "backend", "total"):
        assert cancelled[field] == run[field]


def test_a_full_disk_refuses_new_work_until_space_returns(start_daemon, tmp_path):
    disk, gate = tmp_path / "disk", tmp_path / "gate"
    disk.mkdir()
    script = f"mount -t tmpfs -o size=8m none '{disk}' && exec \"$@\""
    private_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*private_disk, "true"], check=False).returncode:
        pytest.skip("mounting a small disk needs user namespaces")
    plugin = f"gate={BUILD / 'obstacle.so'},{gate}"
    daemon = start_daemon("--plugin", plugin, prefix=private_disk, db=disk / "keval.db")
    done, held = daemon.job(**SMALL), daemon.post("jobs", HELD)
    output = f"/v1/jobs/{daemon.post('jobs', EXTERNAL)['id']}/output"

    filler = Path(f"/proc/{daemon.process.pid}/root{disk}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(8 << 20))
    for method, path, body in [
        ("POST", "/v1/jobs", SMALL),
        ("POST", "/v1/jobs", HELD),
        ("POST", "/v1/runs", {"jobs": [SMALL]}),
        ("PUT", output, RIGHT),
    ]:
        reply = daemon.send(method, path, body)
        assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
    gate.touch()
    assert daemon.get(f"/v1/jobs/{held['id']}?wait=0.2")["state"] == "running"
    assert daemon.get(f"/v1/jobs/{done['id']}") == done
    assert len(daemon.items("/v1/jobs")) == 3

    filler.write_bytes(b"")  # a confined runner's rules would keep a deleted file's space
    daemon.ok("PUT", output, RIGHT)
    daemon.job(**SMALL)
    assert [job["verdict"] for job in settle(daemon)] == ["pass", "pass", "skip", "pass"]
    for part in filler.parent.glob("keval.db*"):
        if part.is_file():
            shutil.copy(part, tmp_path)
    daemon.db = tmp_path / "keval.db"
    assert daemon.integrity() == "ok"


@contextmanager
def unwritable(daemon):
    """The limit leaves room for the log and for a page of the database, but not for a job."""
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (16384, unlimited))
    yield
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))


def test_an_unwritable_database_shows_until_it_recovers(daemon):
    with unwritable(daemon):
        assert daemon.request("POST", "/v1/jobs", SMALL)[0] == 503
        status, problem = daemon.request("GET", "/healthz")
        assert (status, "can't store new work" in problem["detail"]) == (503, True)
        assert b"\nkeval_database_writable 0\n" in daemon.get("/metrics")
        assert daemon.request("GET", "/v1/backup")[0] == 503
        assert daemon.get("/v1/export")
    eventually(lambda: daemon.request("GET", "/healthz")[0] == 200)
    assert b"\nkeval_database_writable 1\n" in daemon.get("/metrics")


@pytest.mark.parametrize(
    ("kind", "body", "action", "ending"),
    [
        ("runs", {"open": True, "jobs": [SMALL]}, "close", "done"),
        ("runs", {"open": True, "jobs": [SMALL]}, "cancel", "cancelled"),
        ("jobs", EXTERNAL, "cancel", "cancelled"),
    ],
)
def test_a_refused_close_or_cancel_changes_nothing(daemon, kind, body, action, ending):
    before = daemon.ok("POST", f"/v1/{kind}", body)
    path = f"/v1/{kind}/{before['id']}"
    with unwritable(daemon):
        assert daemon.request("POST", f"{path}/{action}")[0] == 503
    eventually(lambda: daemon.request("GET", "/healthz")[0] == 200)
    assert daemon.get(path) == before
    daemon.restart()
    assert daemon.get(path)["state"] == before["state"]
    assert daemon.ok("POST", f"{path}/{action}")["state"] == ending


@pytest.mark.parametrize(
    ("fault", "step"),
    [("write", 5), pytest.param("allocation", 599, marks=pytest.mark.release_only)],
)
@pytest.mark.heavy
def test_the_nth_call_failing(start_daemon, fault, step):
    if fault == "allocation" and b"san_init" in (BUILD / "kevald").read_bytes():
        pytest.skip("a sanitizer has the allocator")
    env = {
        "LD_PRELOAD": str(BUILD / f"failing_{fault}.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    for nth in itertools.count(1, FAULT_STEP or step):
        daemon = start_daemon(env=env | {"KEVAL_FAIL_AT": str(nth)})
        daemon.env = {}
        with ThreadPoolExecutor(1) as pool:
            client = pool.submit(lambda d=daemon: {n: submit(d, n) for n in range(3)})
            while not client.done():
                if daemon.process.poll() is not None:
                    assert fault == "allocation"
                    daemon.await_end(-signal.SIGABRT)
                    daemon.start()
                time.sleep(0.002)
        daemon.process.kill()  # unless the failing call has just ended it
        aborted = fault == "allocation" and daemon.process.wait() == -signal.SIGABRT
        daemon.await_end(-signal.SIGABRT if aborted else -signal.SIGKILL)
        assert_each_passed_once(settle(daemon.start()), client.result())
        assert (daemon.stop(), daemon.integrity()) == (0, "ok")
        if "fault injected" not in daemon.log:
            break
    assert nth > 1
    print(f"{fault} {nth} is past the last")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_harness_notices_a_daemon_that_has_ended_unasked(daemon, how):
    daemon.process.send_signal(how)
    daemon.process.wait(PATIENCE_S)
    with pytest.raises(AssertionError, match="ended"):
        daemon.close()


def test_a_second_daemon_is_refused_and_harms_nothing(daemon, start_daemon):
    job = daemon.post("jobs", EXTERNAL)
    second = start_daemon(db=daemon.db, start=False)
    assert not second.launch()
    assert second.process.returncode == 1
    assert "in use" in second.log
    assert daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", RIGHT)["verdict"] == "pass"


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 9999")


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def overwritten(path):
    path.write_bytes(b"not a database\n" * 1000)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [(from_the_future, "newer"), (cut_short, "damaged"), (overwritten, "database")],
)
def test_a_newer_or_damaged_database_is_refused_and_left_untouched(daemon, spoil, word):
    daemon.job(**SMALL)
    daemon.stop()
    spoil(daemon.db)
    before = daemon.db.read_bytes()
    assert not daemon.launch()
    assert daemon.process.returncode == 1
    assert word in daemon.log.splitlines()[-1]
    assert daemon.db.read_bytes() == before
