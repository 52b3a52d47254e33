"""Bundles: many tensors and reports in one exchange."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import bundle, pack, unbundle

NEG = {"op": "neg", "shapes": [[2, 2]], "inputs": [{"values": [1, 2, 3, 4]}], "backend": "external"}
RIGHT = pack("float32", [-1, -2, -3, -4])
PLAN = {"op": "remainder", "dtype": "int16", "backend": "external", "seed": 1}
PLAN |= {"bounds": {"n": {"max": 5}}, "rank": [0, 2]}


def path_of(daemon, spec):
    return "/v1/jobs/" + daemon.ok("POST", "/v1/jobs", spec)["id"]


def report(**fields):
    return json.dumps(fields).encode()


def test_a_bundle_has_the_inputs_that_their_own_routes_give(shared_daemon):
    path = path_of(shared_daemon, PLAN)
    count = len(shared_daemon.get(path + "/probes")["items"])
    parts = unbundle(shared_daemon.get(f"{path}/bundle?probe=1&count={count - 1}"))
    assert list(parts) == [f"probes/{p}/inputs/{k}" for p in range(1, count) for k in (0, 1)]
    assert all(shared_daemon.get(f"{path}/{name}") == data for name, data in parts.items())
    assert shared_daemon.request("GET", f"{path}/bundle?probe=1&count={count}")[0] == 404
    assert shared_daemon.request("GET", f"{path}/bundle")[0] == 404
    for query in ("count=2", "probe=-1", "probe=", "probe=0&count=0", "probe=0&count=1001"):
        assert shared_daemon.request("GET", f"{path}/bundle?{query}")[0] == 422, query


def test_inputs_can_be_uploaded_in_a_bundle_and_come_back_in_one(shared_daemon):
    path = path_of(shared_daemon, NEG | {"inputs": [{"upload": True}]})
    assert "uploaded yet" in shared_daemon.request("GET", path + "/bundle")[1]["detail"]
    sent = bundle(("inputs/0", RIGHT))
    assert shared_daemon.request("PUT", path + "/bundle", sent)[0] == 202
    assert shared_daemon.get(path + "/bundle") == sent


def test_a_plan_gets_the_same_result_however_it_is_uploaded(daemon):
    singly, mixed = path_of(daemon, PLAN), path_of(daemon, PLAN)
    numbers = [each["probe"] for each in daemon.get(singly + "/probes")["items"]]
    parts = [(f"probes/{p}/output", daemon.get(f"{singly}/probes/{p}/expected")) for p in numbers]
    parts[-1] = (parts[-1][0], bytes(len(parts[-1][1])))
    parts[3] = ("probes/3/report", report(verdict="skip", message="not offered"))
    parts[:0] = [("report", report(device="board")), ("probes/3/report", report(kernel_ns=5))]
    for name, data in parts:
        expected = daemon.ok("POST" if "report" in name else "PUT", f"{singly}/{name}", data)
    assert (expected["verdict"], expected["probes"]["skip"]) == ("fail", 1)

    assert daemon.request("PUT", mixed + "/bundle", bundle(*parts[:9]))[0] == 202
    daemon.ok("PUT", f"{mixed}/{parts[9][0]}", parts[9][1])
    daemon.restart()
    daemon.ok("PUT", mixed + "/bundle?wait=0", bundle(*reversed(parts[10:])))
    daemon.restart()
    job = daemon.get(mixed + "?wait=60")
    for field in ("summary", "probes", "stats", "failures"):
        assert job[field] == expected[field]
    assert job["env"]["device"] == "board"
    for name, data in parts[6:]:
        assert daemon.get(f"{mixed}/{name}") == data
    last = parts[-1][0] + ".npy"
    assert daemon.get(f"{mixed}/{last}") == daemon.get(f"{singly}/{last}")


def test_a_bundle_can_be_sent_again_but_not_changed(shared_daemon):
    path = path_of(shared_daemon, NEG)
    first, output = ("report", report(device="board")), ("outputs/0", RIGHT)
    for _ in range(2):
        assert shared_daemon.request("PUT", path + "/bundle", bundle(first))[0] == 202
    assert shared_daemon.request("POST", path + "/report", {"device": "other"})[0] == 409
    assert shared_daemon.request("PUT", path + "/bundle", bundle(first, output))[0] == 409
    status, job = shared_daemon.request("PUT", path + "/bundle", bundle(output))
    assert (status, job["verdict"]) == (200, "pass")
    assert shared_daemon.request("PUT", path + "/bundle", bundle(first, output)) == (200, job)
    assert shared_daemon.request("PUT", path + "/output", RIGHT) == (200, job)
    for part in (("output", RIGHT[::-1]), ("expected", RIGHT)):
        assert shared_daemon.request("PUT", path + "/bundle", bundle(part))[0] == 409


def test_of_racing_bundles_one_wins_each_part(shared_daemon):
    path = path_of(shared_daemon, PLAN)
    bodies = [bundle((f"probes/{n % 4}/report", report(kernel_ns=n))) for n in range(12)]
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda body: shared_daemon.send("PUT", path + "/bundle", body), bodies)
        statuses = [reply.status for reply in replies]
    assert [sorted(statuses[probe::4]) for probe in range(4)] == [[202, 409, 409]] * 4


def test_of_a_bundle_and_a_lone_upload_that_race_one_wins(shared_daemon):
    path = path_of(shared_daemon, PLAN)
    with ThreadPoolExecutor(2) as pool:
        for probe in range(20):
            name = f"probes/{probe}/report"
            calls = [("PUT", path + "/bundle", bundle((name, report(kernel_ns=1))))]
            calls += [("POST", f"{path}/{name}", report(kernel_ns=2))]
            replies = pool.map(lambda call: shared_daemon.send(*call), calls)
            assert sorted(reply.status for reply in replies) == [202, 409]


def test_a_backup_has_the_bundles_of_a_job_that_is_half_uploaded(daemon, start_daemon, tmp_path):
    path = path_of(daemon, NEG | {"inputs": [{"upload": True}]})
    daemon.ok("PUT", path + "/bundle", bundle(("report", report(device="board"))))
    daemon.ok("PUT", path + "/bundle", bundle(("output", RIGHT)))
    (tmp_path / "backup.db").write_bytes(daemon.get("/v1/backup"))
    restored = start_daemon(db=tmp_path / "backup.db")
    job = restored.ok("PUT", path + "/bundle", bundle(("inputs/0", pack("float32", [1, 2, 3, 4]))))
    assert (job["verdict"], job["env"]["device"]) == ("pass", "board")


GOOD = bundle(("expected", bytes(16)))


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "is empty"),
        (GOOD + RIGHT, 422, "no header at byte 128"),
        (GOOD + b"output -16".ljust(63) + b"\n", 422, "no header at byte 128"),
        (GOOD + f"output {2**64 - 1}".ljust(63).encode() + b"\n", 422, "no header"),
        (GOOD + bundle(("output", RIGHT))[:-1], 422, "ends within output"),
        (GOOD + bundle(("output", RIGHT[1:])), 422, "needs 16 bytes"),
        (GOOD + bundle(("output", RIGHT), ("outputs/0", RIGHT)), 422, "output twice"),
        (GOOD + bundle(("verdict", b"{}")), 404, "in the part verdict"),
        (GOOD + bundle(("probes/0/output", RIGHT)), 404, "no probes"),
        (GOOD + bundle(("inputs/0", RIGHT)), 409, "is generated"),
        (GOOD + bundle(("report", b"{")), 400, "in the part report"),
        (GOOD + bundle(("report", report(verdict="pass"))), 422, "can't be pass"),
        (GOOD + bundle(("report", b"{}".ljust(1 + 2**20))), 413, "limit"),
        (bundle(("report", b"")) * (1 + 2**16), 422, "at most 65536 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_of_a_bad_bundle_is_stored(shared_daemon, body, status, words):
    path = path_of(shared_daemon, NEG)
    reply = shared_daemon.send("PUT", path + "/bundle", body)
    assert reply.status == status and words in reply.body["detail"]
    assert shared_daemon.ok("PUT", path + "/output", RIGHT)["verdict"] == "pass"


def test_a_damaged_header_is_refused(shared_daemon):
    path, chance = path_of(shared_daemon, NEG), random.Random(1)
    for _ in range(100):
        body = bytearray(bundle(("output", RIGHT)))
        body[chance.randrange(chance.choice((10, 64)))] ^= chance.randrange(1, 256)
        assert shared_daemon.request("PUT", path + "/bundle", bytes(body))[0] in (404, 422), body


def test_a_bundle_keeps_within_the_memory_limit_and_the_quota(start_daemon):
    daemon = start_daemon("--memory-limit", "4M", "--upload-quota", "64M")
    path = path_of(daemon, {"op": "neg", "backend": "external"})
    count = len(daemon.get(path + "/probes")["items"])
    status, problem = daemon.request("GET", f"{path}/bundle?probe=0&count={count}")
    assert status == 422 and "--memory-limit" in problem["detail"]
    assert daemon.request("PUT", path + "/bundle", None, {"Content-Length": 65 << 20})[0] == 413
