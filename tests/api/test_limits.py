"""Stated limits, and clients that are many, slow or gone."""

import json
import re
import resource
import socket
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from exports import export_of
from harness import SMALL, eventually, read_reply

HOST = "Host: localhost\r\n"


def get(path):
    return f"GET {path} HTTP/1.1\r\n{HOST}\r\n".encode()


def post_head(length):
    return f"POST /v1/jobs HTTP/1.1\r\n{HOST}Content-Length: {length}\r\n\r\n".encode()


def test_a_body_past_the_limit_is_refused_however_it_comes(shared_daemon):
    limit = shared_daemon.get("/v1/limits")["body_bytes"]
    body = json.dumps(SMALL).encode().ljust(limit)
    assert shared_daemon.ok("POST", "/v1/jobs", body)["verdict"] == "pass"
    for sent in (body + b" ", iter([body, b" "])):
        status, problem = shared_daemon.request("POST", "/v1/jobs", sent)
        assert status == 413
        assert str(limit) in problem["detail"]
    with shared_daemon.raw(post_head(10**12)) as announced:
        assert read_reply(announced).status == 413


def test_a_body_of_too_many_values_is_refused_unparsed(shared_daemon):
    body = b"[" + b"{}," * shared_daemon.get("/v1/limits")["json_values"]
    assert shared_daemon.request("POST", "/v1/runs", body)[0] == 413


def test_a_full_queue_refuses_work_until_there_is_room(gated):
    matrix = {"seed": list(range(1000)), "shapes": [[[n]] for n in range(100)]}
    run = gated.post("runs", {"backend": "gate", "jobs": [{"op": "neg", "matrix": matrix}]})
    for kind, body in (("jobs", SMALL), ("runs", {"jobs": [SMALL]})):
        reply = gated.send("POST", f"/v1/{kind}", body)
        assert (reply.status, reply.headers["Retry-After"]) == (429, "5")
    assert gated.ok("POST", f"/v1/runs/{run['id']}/cancel")["counts"]["cancelled"] == 100_000
    assert gated.job(**SMALL)["verdict"] == "pass"


@pytest.mark.release_only
def test_suites_count_by_the_memory_that_they_take(daemon):
    suite = '{"open":true,"inputs":[{"values":[1' + ",1" * 1_800_000 + "]}]}"
    first, _ = (daemon.post("runs", suite) for _ in range(2))
    status, problem = daemon.request("POST", "/v1/jobs", SMALL)
    assert (status, "128 MiB" in problem["detail"]) == (429, True)
    daemon.ok("POST", f"/v1/runs/{first['id']}/close")
    assert daemon.run(jobs=[SMALL])["verdict"] == "pass"


def test_thousands_of_idle_slow_and_polling_clients_stall_no_other(gated):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    held = gated.post("jobs", SMALL | {"backend": "gate"})
    body = json.dumps(SMALL).encode()
    request = post_head(len(body)) + body
    poll = get(f"/v1/jobs/{held['id']}?wait=300")
    with ExitStack() as stack:
        cuts = [0, 20, len(request) - 5] * 500
        slow = [stack.enter_context(gated.raw(request[:cut])) for cut in cuts]
        polls = [stack.enter_context(gated.raw(poll)) for _ in range(1000)]
        assert gated.job(**SMALL)["verdict"] == "pass"
        gated.gate.touch()
        for connection, cut in zip(slow, cuts, strict=True):
            connection.sendall(request[cut:])
        assert {read_reply(connection).body["verdict"] for connection in slow} == {"pass"}
        assert {read_reply(connection).body["verdict"] for connection in polls} == {"skip"}


def test_connections_past_the_limit_are_told_so_and_idle_ones_are_closed(start_daemon):
    daemon = start_daemon("--max-connections", 2, "--idle-timeout", 1)
    with daemon.raw(b"GET /") as first, daemon.raw(post_head(10)) as second:
        status, problem = daemon.request("GET", "/healthz")
        assert status == 429
        assert "--max-connections" in problem["detail"]
        assert first.recv(1) == second.recv(1) == b""
        eventually(lambda: daemon.request("GET", "/healthz")[0] == 200)


@pytest.mark.release_only
def test_clients_that_hang_up_with_their_last_bytes_are_let_go(start_daemon):
    daemon = start_daemon("--idle-timeout", 1000)
    with ExitStack() as stack:
        clients = [stack.enter_context(daemon.raw()) for _ in range(3)]
        cut_off = [b"GET /", post_head(10) + b"{", get("/healthz")]
        for client, last_bytes in zip(clients, cut_off, strict=True):
            client.send(last_bytes, socket.MSG_MORE)
            client.shutdown(socket.SHUT_WR)
        assert read_reply(clients[-1]).status == 200
        assert [client.recv(1) for client in clients] == [b""] * 3


def test_long_polls_leave_room_for_others_and_end_with_their_clients(start_daemon):
    daemon = start_daemon("--max-connections", 24)
    path = f"/v1/jobs/{daemon.post('jobs', SMALL | {'backend': 'external'})['id']}"
    with ExitStack() as stack:
        for _ in range(daemon.get("/v1/limits")["long_polls"]):
            stack.enter_context(daemon.raw(get(path + "?wait=300")))
        assert daemon.get(path)["state"] == "awaiting_upload"
        assert daemon.request("GET", path + "?wait=1")[0] == 429
    eventually(lambda: daemon.request("GET", path + "?wait=0.01")[0] == 200)


def test_one_connection_serves_requests_after_errors_and_in_a_pipeline(shared_daemon):
    body = json.dumps(SMALL).encode()
    last = f"GET /healthz HTTP/1.1\r\n{HOST}Connection: close\r\n\r\n".encode()
    requests = [get("/v1/nothing"), post_head(len(body)) + body, post_head(1) + b"{", last]
    with shared_daemon.raw(b"".join(requests)) as connection, connection.makefile("rb") as file:
        statuses = [part[:3] for part in file.read().split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"404", b"200", b"400", b"200"]


def test_a_slow_download_holds_up_only_the_job_that_needs_its_memory(start_daemon):
    daemon = start_daemon("--memory-limit", "48M")
    neg = {"op": "neg", "dtype": "float64"}
    external = daemon.post("jobs", neg | {"shapes": [[2_000_000]], "backend": "external"})
    with daemon.raw(get(f"/v1/jobs/{external['id']}/inputs/0")) as download:
        assert download.recv(1) == b"H"
        large = daemon.post("jobs", neg | {"shapes": [[2_400_000]]})
        fitting = daemon.ok("POST", "/v1/jobs", neg | {"shapes": [[1_100_000]]})
        assert fitting["verdict"] == "pass"
        large = daemon.get(f"/v1/jobs/{large['id']}")
        assert large["state"] == "queued"
        assert "downloads hold 16000000" in large["waiting"]
    large = daemon.finish("jobs", large)
    assert (large["verdict"], "waiting" in large) == ("pass", False)


@pytest.mark.release_only
def test_downloading_one_input_makes_no_other(start_daemon):
    daemon = start_daemon()
    job = daemon.post("jobs", {"op": "add", "shapes": [[1], [50_000_000]], "backend": "external"})
    assert len(daemon.send("GET", f"/v1/jobs/{job['id']}/inputs/0").data) == 4
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 100_000  # KiB, and the other has 200 MB


@pytest.mark.parametrize(
    "path", ["/v1/export", "/v1/jobs?format=csv", "/v1/history?format=csv", "/v1/jobs"]
)
def test_head_gives_the_length_and_no_body(shared_daemon, path):
    shared_daemon.job(**SMALL)
    requests = f"HEAD {path} HTTP/1.1\r\n{HOST}\r\n"
    requests += f"GET /healthz HTTP/1.1\r\n{HOST}Connection: close\r\n\r\n"
    with shared_daemon.raw(requests.encode()) as connection, connection.makefile("rb") as file:
        head, rest = file.read().split(b"\r\n\r\n", 1)
    length = len(shared_daemon.send("GET", path).data)
    assert f"Content-Length: {length}".encode() in head.split(b"\r\n")
    assert rest.startswith(b"HTTP/1.1 200 ")


def test_an_imported_line_has_the_limit_on_values(start_daemon, shared_daemon):
    job, daemon = shared_daemon.job(**SMALL), start_daemon()
    status, problem = daemon.request(
        "POST", "/v1/import", export_of(jobs=[job | {"later": [0] * 2_100_000}])
    )
    assert status == 413
    assert "line 2: it has more than the limit of 2100000 JSON values" in problem["detail"]
    text = export_of(jobs=[job | {"later": '\\",[{' * 600_000}])
    assert daemon.ok("POST", "/v1/import", text)["jobs"]["imported"] == 1


def test_scratch_is_reserved_for_each_thread_and_grows_with_the_case(start_daemon):
    daemons = [start_daemon("--threads", threads, "--memory-limit", "1M") for threads in (1, 2, 3)]

    def needed(daemon, side):
        _, problem = daemon.request("POST", "/v1/jobs", {"op": "matmul", "shapes": [[side, side]]})
        return int(re.search(r"needs (\d+) bytes", problem["detail"])[1])

    one, two, three = (needed(daemon, 1024) for daemon in daemons)
    assert three - two == two - one > 3 * 8 * 512**2  # a tile's three sums
    assert needed(daemons[0], 1025) > one


@pytest.mark.release_only
def test_the_largest_job_that_can_be_posted_can_be_imported(start_daemon, daemon):
    values = [0] * (daemon.get("/v1/limits")["json_values"] - 12)
    daemon.job(op="neg", shapes=[[len(values)]], inputs=[{"values": values}])
    reply = start_daemon().ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert reply["jobs"]["imported"] == 1


def test_a_stored_document_past_the_limit_on_values_is_read_without_its_bulk(daemon):
    """As an older release could import."""
    job = daemon.job(**SMALL, labels={"odd": '"]}'})
    row = daemon.get("/v1/jobs?format=csv")
    daemon.stop()
    job["spec"]["later"] = [[0] * 1000] * 2200
    job["summary"] = [0] * 70_000
    with closing(sqlite3.connect(daemon.db)) as db, db:
        db.execute("UPDATE job_documents SET document = ?", [" " + json.dumps(job)])
    pruned = daemon.start().get("/v1/jobs?format=csv")
    before, after = pruned.split(b",omitted,")
    assert row.startswith(before) and row.endswith(b"," + after)


@pytest.fixture(scope="module")
def bulky(start_module_daemon):
    """20 jobs of 250 KiB, in a run."""
    daemon = start_module_daemon()
    labels = {f"key{k}": "x" * 4000 for k in range(64)}
    daemon.run(labels=labels, jobs=[SMALL | {"shapes": [[n]]} for n in range(1, 21)])
    return daemon


def test_a_page_ends_at_its_limit_in_bytes_and_leads_on(bulky):
    page = bulky.send("GET", "/v1/jobs?limit=1000")
    assert 4 << 20 <= len(page.data) < (4 << 20) + 300_000
    assert sorted(job["stats"]["elements"] for job in bulky.items("/v1/jobs")) == [*range(1, 21)]
    first = bulky.send("GET", "/v1/jobs?limit=1000&format=csv")
    rest = bulky.get(f"/v1/jobs?limit=1000&format=csv&cursor={first.headers['Next-Cursor']}")
    assert first.data + rest.split(b"\r\n", 1)[1] == bulky.get("/v1/jobs?format=csv")


@pytest.mark.release_only
def test_a_page_of_counts_ends_at_its_limit_in_bytes(start_daemon):
    daemon, keys = start_daemon(), "abcdefgh"
    job = daemon.job(**SMALL)
    jobs = [
        job
        | {"id": f"{job['id'][:24]}{n:012}"}
        | {"spec": job["spec"] | {"labels": dict.fromkeys(keys, f"{n:04}" * 1000)}}
        for n in range(550)
    ]
    daemon.ok("POST", "/v1/import", export_of(jobs=jobs))
    path = "/v1/history?group_by=" + ",".join(f"label:{key}" for key in keys)
    assert daemon.get(path)["next"]
    assert [group["pass"] for group in daemon.items(path)] == [1] * 551


@pytest.mark.release_only
def test_replies_that_nobody_reads_share_a_bound(bulky):
    with ExitStack() as stack:
        statuses = []
        for _ in range(70):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", bulky.port))
            connection.sendall(get("/v1/jobs"))
            statuses.append(int(connection.recv(12).split()[1]))
        assert (statuses[0], statuses[-1]) == (200, 429)
        assert bulky.request("GET", "/v1/export")[0] == 429
        assert bulky.job(**SMALL)["verdict"] == "pass"
        assert bulky.get("/v1/history")["items"]
    eventually(lambda: bulky.request("GET", "/v1/jobs")[0] == 200)
