"""Export, import, merged shards, backup, and files from earlier releases."""

import gzip
import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from exports import export_of
from harness import ROOT, SMALL, Daemon, eventually, pack

SUITE = {"name": "nightly", "jobs": [SMALL | {"shapes": [[n]]} for n in range(1, 8)]}
RELEASES = sorted((ROOT / "tests/api/releases").iterdir())


def everything(daemon):
    """Cases are listed as they first finished, which threads decide, so their order is left out."""
    paths = ("jobs", "runs", "cases", "history?bucket=day&group_by=op,host,label:commit")
    jobs, runs, cases, history = (daemon.get(f"/v1/{path}")["items"] for path in paths)
    return [jobs, runs, sorted(cases, key=lambda case: case["case"]), history]


@pytest.fixture(scope="module")
def source(start_module_daemon):
    daemon = start_module_daemon("--host-name", "source")
    daemon.job(**SMALL, labels={"commit": "é\n"})
    daemon.run(**SUITE)
    daemon.run(**SUITE, shard="1/2", run_key="k")
    waiting = daemon.ok("POST", "/v1/jobs", SMALL | {"backend": "external"})
    daemon.finish("jobs", daemon.ok("POST", f"/v1/jobs/{waiting['id']}/cancel"))
    return daemon


def test_an_import_gives_the_same_history_once(source, daemon):
    export = source.get("/v1/export")
    counts = {"jobs": 12, "runs": 2}
    for fresh in (1, 0):
        assert daemon.ok("POST", "/v1/import", export) == {
            kind: {"imported": n * fresh, "skipped": n * (1 - fresh)} for kind, n in counts.items()
        }
        assert everything(daemon) == everything(source)
    assert daemon.get("/v1/export") == export


def test_imports_at_once_count_once(source, daemon):
    export = source.get("/v1/export")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: daemon.ok("POST", "/v1/import", export), range(4)))
    assert sum(reply["jobs"]["imported"] for reply in replies) == 12
    assert everything(daemon) == everything(source)


def test_an_export_as_people_save_it(source, daemon):
    lines = source.get("/v1/export").splitlines()
    spaced = b"\r\n\r\n".join(json.dumps(json.loads(line)).encode() for line in lines)
    daemon.ok("POST", "/v1/import", b"\xef\xbb\xbf" + spaced + b"\r\n" + export_of())
    assert everything(daemon) == everything(source)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda lines: [], "cut off"),
        (lambda lines: lines[:-1], "cut off"),
        (lambda lines: [*lines[:-2], lines[-2][:50]], "cut off"),
        (lambda lines: lines[:3] + lines[4:], "cut off"),
        (lambda lines: lines[:-1] + lines, "cut off"),
        (lambda lines: lines[1:], "header"),
        (lambda lines: [*lines, lines[3]], "header"),
        (lambda lines: [lines[0].replace(b":1", b":3"), *lines[1:]], "newer"),
        (lambda lines: [*lines[:5], b"\0\xff\n", *lines[6:]], "line 6"),
        (lambda lines: [*lines[:5], b'{"job":7}\n', *lines[6:]], "job.id"),
        (lambda lines: [line.replace(b'"1/2"', b'"2/2"') for line in lines], "shard"),
        (lambda lines: [line.replace(b'"id":"', b'"id":"../') for line in lines], "UUID"),
        (lambda lines: [line.replace(b'"cancelled",', b'"queued",') for line in lines], "state"),
    ],
)
def test_a_spoilt_export_is_refused_whole(source, shared_daemon, spoil, word):
    body = b"".join(spoil(source.get("/v1/export").splitlines(keepends=True)))
    status, problem = shared_daemon.request("POST", "/v1/import", body)
    assert status in (400, 422)
    assert word in problem["detail"]
    assert everything(shared_daemon) == [[], [], [], []]


def test_unfinished_work_is_not_exported(daemon, start_daemon):
    run = daemon.ok("POST", "/v1/runs?wait=0", {"open": True})
    daemon.job(**SMALL, run=run["id"])
    daemon.ok("POST", "/v1/jobs", SMALL | {"backend": "external"})
    central = start_daemon()
    central.ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert [len(items) for items in everything(central)[:2]] == [1, 0]
    run = daemon.finish("runs", daemon.ok("POST", f"/v1/runs/{run['id']}/close"))
    central.ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert central.get("/v1/runs")["items"] == [run]
    assert len(central.get(f"/v1/jobs?run={run['id']}")["items"]) == 1


def test_shards_merge_into_one_run_per_target(daemon, start_daemon):
    nodes = {target: start_daemon("--target", target) for target in ("a100", "h100")}

    def push(target, index):
        run = nodes[target].run(**SUITE, shard=f"{index}/3", run_key="monday")
        daemon.ok("POST", "/v1/import", nodes[target].get(f"/v1/export?run={run['id']}"))
        (merged,) = daemon.get(f"/v1/runs?target={target}")["items"]
        assert daemon.get(f"/v1/runs/{run['id']}")["merged_run"] == merged["id"]
        assert daemon.get(f"/v1/runs/{merged['id']}") == merged
        return merged

    assert push("a100", 2)["missing_shards"] == [0, 1]
    assert push("h100", 1)["missing_shards"] == [0, 2]
    push("a100", 0)
    run = push("a100", 0)
    assert (run["state"], run["verdict"], run["missing_shards"]) == ("incomplete", "error", [1])
    run = push("a100", 1)
    assert (run["state"], run["verdict"], run["missing_shards"]) == ("done", "pass", [])
    assert (run["total"], run["counts"]["pass"], len(run["shards"])) == (7, 7, 3)
    jobs = daemon.get(f"/v1/jobs?run={run['id']}")["items"]
    assert sorted(job["stats"]["elements"] for job in jobs) == list(range(1, 8))
    assert daemon.get("/v1/history?target=a100")["items"][0]["pass"] == 7
    assert daemon.get(f"/v1/export?run={run['id']}").count(b"\n") == 2 + 3 + 7 + (1 + 3)


def pushed(central, node, **fields):
    run = node.run(**SUITE, run_key="monday", **fields)
    central.ok("POST", "/v1/import", node.get(f"/v1/export?run={run['id']}"))
    return run["id"]


@pytest.mark.parametrize(("fields", "standing"), [({}, 2), ({"shard": "0/1"}, 1)])
def test_another_host_retries_only_a_shard(daemon, start_daemon, fields, standing):
    left, right = (start_daemon("--host-name", host) for host in ("left", "right"))
    ids = [pushed(daemon, node, **fields) for node in (left, left, right)]
    (merged,) = daemon.get("/v1/runs")["items"]
    assert [shard["id"] for shard in merged["shards"]] == ids[-standing:]
    assert {attempt["id"] for attempt in merged["replaced_attempts"]} == set(ids[:-standing])
    assert (merged["state"], merged["counts"]["pass"]) == ("done", 7 * standing)
    assert daemon.get("/v1/history")["items"][0]["pass"] == 7 * standing
    assert {len(case["recent"]) for case in daemon.get("/v1/cases")["items"]} == {standing}


def test_a_replaced_attempt_stays_readable_and_travels_as_replaced(daemon, start_daemon):
    node, copy, lone = start_daemon(), start_daemon(), start_daemon()
    first = pushed(daemon, node)
    jobs = daemon.get(f"/v1/jobs?run={first}")["items"]
    unreplaced = daemon.get("/v1/export")
    pushed(daemon, node)
    copy.ok("POST", "/v1/import", daemon.get("/v1/export"))
    assert everything(copy) == everything(daemon)
    for export in (unreplaced, daemon.get(f"/v1/export?run={first}"), unreplaced):
        lone.ok("POST", "/v1/import", export)
    for each, counted in ((daemon, 7), (copy, 7), (lone, 0)):
        run = each.get(f"/v1/runs/{first}")
        assert (run["replaced"], run["state"], run["counts"]["pass"]) == (True, "done", 7)
        assert each.get(f"/v1/runs/{run['merged_run']}")["counts"]["pass"] == counted
        assert each.get(f"/v1/jobs?run={first}")["items"] == jobs
        assert each.get(f"/v1/jobs/{jobs[0]['id']}") == jobs[0]
        assert each.get("/v1/history")["items"][0]["pass"] == counted
        assert len(each.get("/v1/jobs")["items"]) == len(each.get("/v1/cases")["items"]) == counted


def test_a_backup_is_a_database_to_serve(source, start_daemon, tmp_path):
    path = tmp_path / "backup.db"
    path.write_bytes(source.get("/v1/backup"))
    with closing(sqlite3.connect(path)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert everything(start_daemon(db=path)) == everything(source)


def holds(actual, expected):
    """Later releases may add fields, and spell cursors in another way."""
    if isinstance(expected, dict):
        if expected.get("next") and actual.get("next"):
            expected = expected | {"next": actual["next"]}
        return all(key in actual and holds(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return actual == expected


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def test_an_upgrade_without_room_leaves_the_old_database(tmp_path):
    path, old = (
        tmp_path / "old.db",
        unpacked(ROOT / "tests/api/releases/0.1.0-retained/keval.db.gz"),
    )
    path.write_bytes(old)
    cramped = Daemon(tmp_path, db=path, prefix=["prlimit", "--fsize=65536"])
    assert not cramped.launch()
    assert "can't set up or upgrade" in cramped.log
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert path.read_bytes() == old


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_files_still_open(release, start_daemon, tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(unpacked(release / "keval.db.gz"))
    daemons = [upgraded := start_daemon(db=path)]
    if (release / "export.jsonl.gz").exists():
        daemons.append(start_daemon())
        daemons[1].ok("POST", "/v1/import", unpacked(release / "export.jsonl.gz"))
    for _ in ("at once", "from the views"):
        for route, reply in json.loads(unpacked(release / "replies.json.gz")).items():
            assert all(holds(daemon.get(route), reply) for daemon in daemons), route
        eventually(upgraded.has_its_views)
    for query in ("host=node7&target=cpu", "since=2000-01-01"):
        assert upgraded.get(f"/v1/runs?{query}") == upgraded.get("/v1/runs")
    for case in upgraded.get("/v1/cases")["items"]:
        assert case["since"]["at"] <= case["last"]["at"]
    assert upgraded.integrity() == "ok"
    for job in upgraded.get("/v1/jobs?backend=builtin")["items"]:
        again = upgraded.job(**job["spec"])
        assert (again["case"], again["verdict"]) == (job["case"], job["verdict"])


def test_a_releases_stored_tensors_outlive_its_planner(start_daemon, tmp_path):
    release = ROOT / "tests/api/releases/0.3.0-tensors"
    (tmp_path / "old.db").write_bytes(unpacked(release / "keval.db.gz"))
    files = json.loads(unpacked(release / "files.json.gz"))
    for name, digits in files.items():
        path = tmp_path / "old.db.files/jobs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes.fromhex(digits))
    daemon = start_daemon("--upload-expiry", 2**31 - 1, db=tmp_path / "old.db")  # they have aged
    case, waiting, ended, kept = daemon.get("/v1/jobs")["items"]

    output = daemon.get(f"/v1/jobs/{kept['id']}/output")
    assert output == daemon.get(f"/v1/jobs/{kept['id']}/expected")
    done = daemon.ok("PUT", f"/v1/jobs/{case['id']}/output", pack("float32", [-1, -2]))
    assert daemon.finish("jobs", done)["verdict"] == "pass"

    path = f"/v1/jobs/{ended['id']}"
    (failure,) = daemon.get(path)["failures"]
    inputs = daemon.tensor(ended, f"probes/{failure['probe']}/inputs/0", "int8")
    output = daemon.get(f"{path}/probes/{failure['probe']}/output")
    assert output == (-inputs ^ 1).tobytes()
    assert daemon.get(f"{path}/probes/{failure['probe']}/output.npy").endswith(output)
    assert daemon.judge(output, **failure["spec"])["stats"] == failure["stats"]

    waiting = daemon.finish("jobs", waiting)
    assert waiting["verdict"] == "error" and "post it again" in waiting["summary"]
    for job in (ended, waiting):
        assert daemon.request("GET", f"/v1/jobs/{job['id']}/probes")[0] == 409
        assert daemon.post("jobs", job["spec"])["case"] == job["case"]
        outputs = [re.fullmatch(rf"{job['id']}/probe(\d+)-output", name) for name in files]
        assert sum(map(bool, outputs)) == 2
        for found in filter(None, outputs):
            assert (
                daemon.get(f"/v1/jobs/{job['id']}/probes/{found[1]}/output").hex()
                == files[found[0]]
            )
