"""Lists, counts, cases, changes, reports and metrics."""

import copy
import csv
import io
import json
import shutil
import subprocess
import time
import uuid
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from exports import export_of
from harness import SMALL, eventually, pack

ONE_MOD_TWO = {
    "op": "remainder",
    "shapes": [[4]],
    "seed": 1,
    "inputs": [{"values": [1]}, {"values": [2]}],
}
HOSTILE = "=1+1 <b>&\"';-- %_\\\n\x01\uffff"


def items(daemon, path):
    return daemon.get(path)["items"]


def table(daemon, path):
    return list(csv.DictReader(io.StringIO(daemon.get(path).decode(), newline="")))


def night(daemon, outputs, name="nightly", **fields):
    """A closed run of external jobs. `outputs` maps a length to the value that the kernel gave."""
    run = daemon.ok("POST", "/v1/runs?wait=0", {"name": name, "open": True, "backend": "external"})
    for length, value in outputs.items():
        spec = ONE_MOD_TWO | {"shapes": [[length]], "run": run["id"]} | fields
        daemon.judge(pack("float32", [value] * length), **spec)
    return daemon.finish("runs", daemon.ok("POST", f"/v1/runs/{run['id']}/close"))


def redated(job, created_at):
    return copy.deepcopy(job) | {"id": str(uuid.uuid4()), "created_at": created_at}


@pytest.fixture(scope="module")
def filled(start_module_daemon):
    """Jobs 0 to 2 are imported ones from long ago; 3 to 5 are today's."""
    daemon = start_module_daemon("--host-name", "node7", "--target", "a100")
    job = start_module_daemon("--host-name", "old", "--target", "v100").job(**SMALL)
    times = ["2020-01-30T23:59:59.999Z", "2020-01-31T00:00:00.000Z", "2020-01-31T12:00:00.500Z"]
    jobs = [redated(job, time) for time in times]
    daemon.ok("POST", "/v1/import", export_of(jobs=jobs))
    jobs.append(daemon.job(**SMALL | {"dtype": "bf16", "labels": {"commit": "a:1", "board": "x"}}))
    jobs.append(daemon.job(op="TPOWS", shapes=[[8]], labels={"commit": HOSTILE, "board": "x"}))
    jobs.append(daemon.judge(pack("float32", [0] * 4), **ONE_MOD_TWO))
    return daemon, [job["id"] for job in jobs]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [5, 4, 3, 2, 1, 0]),
        ("op=TPows&dtype=", [4]),
        ("dtype=torch.bfloat16", [3]),
        ("backend=external", [5]),
        ("host=old&target=v100", [2, 1, 0]),
        ("host=old&target=a100", []),
        ("verdict=FAIL,error", [5]),
        ("state=done&verdict=pass&target=a100", [4, 3]),
        ("state=queued", []),
        ("label=board:x", [4, 3]),
        ("label=board:x&label=commit:a:1", [3]),
        (f"label=commit:{quote(HOSTILE)}", [4]),
        ("host=%25", []),
        ("since=-3d", [5, 4, 3]),
        ("until=-1h", [2, 1, 0]),
        ("since=2020-01-31&until=2020-01-31", [2, 1]),
        ("until=2020-01-30", [0]),
        ("until=1580428800000", [1, 0]),
        ("since=2020-01-31T12:00:00.5Z&until=2021-01-01", [2]),
        ("since=2020-01-31T12:00:00.501z&until=2021-01-01", []),
        ("since=2020-01-31T01:00:00+01:00&until=2020-01-31T06:59:00-05:00", [1]),
        ("since=1900-01-01&until=9999-12-31&host=old", [2, 1, 0]),
    ],
)
def test_filters_agree_between_jobs_and_counts(filled, query, expected):
    daemon, ids = filled
    assert [ids.index(job["id"]) for job in items(daemon, f"/v1/jobs?{query}")] == expected
    (counts,) = items(daemon, f"/v1/history?{query}")
    assert sum(counts.values()) == len(expected)


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("jobs?op=remaindr", "remainder"),
        ("jobs?dtype=float33", "float32"),
        ("jobs?verdict=failed", '"fail"'),
        ("jobs?limit=1001", "1000"),
        ("jobs?limit=0", "limit"),
        ("jobs?cursor=zzz", "cursor"),
        ("jobs?label=commit", "KEY:VALUE"),
        ("jobs?op=exp&op=log", "one value"),
        ("jobs?since=yesterday", "-3d"),
        ("jobs?since=2026-02-31", "since"),
        ("jobs?since=1769817600", "milliseconds"),
        ("jobs?until=2026-01-31T02:00:00", "zone"),
        ("jobs?format=xls", "csv"),
        ("cases?status=flakey", "flaky"),
        ("history?group_by=opp", '"op"'),
        ("history?group_by=label:", "label:KEY"),
        ("history?bucket=hour", "day"),
    ],
)
def test_a_bad_query_names_its_cause(filled, query, word):
    status, problem = filled[0].request("GET", f"/v1/{query}")
    assert status == 422
    assert word in problem["detail"]


def test_only_a_lists_own_cursors_lead_on(daemon):
    runs = [night(daemon, {length: 0}) for length in (1, 2)]
    daemon.job(**SMALL)
    lists = ["jobs?", "runs?", "cases?", "history?group_by=backend", "history?group_by=backend,op"]
    cursors = {path: daemon.get(f"/v1/{path}&limit=1")["next"] for path in lists}
    for path in [*lists, "jobs?format=csv", f"runs/{runs[0]['id']}/failures?"]:
        own = cursors.get(path.removesuffix("format=csv"))
        for cursor in ["1", "99999", "2-00000000", f"1{own}", f"{own}0", *cursors.values()]:
            status, reply = daemon.request("GET", f"/v1/{path}&cursor={cursor}")
            assert status == (200 if cursor == own else 422), (path, cursor)
            assert cursor == own or "cursor" in reply["detail"]


def test_names_that_only_an_import_has_can_be_asked_for(daemon):
    job = daemon.job(**SMALL)
    names = {"op": "op_of_a_later_release", "dtype": "float3", "backend": "BuiltIn"}
    foreign = redated(job, job["created_at"]) | {"case": "its own"}
    foreign["spec"] |= names
    assert daemon.request("GET", f"/v1/jobs?op={names['op']}&format=csv")[0] == 422
    daemon.ok("POST", "/v1/import", export_of(jobs=[foreign]))
    for query in map("=".join, names.items()):
        assert items(daemon, f"/v1/jobs?{query}") == [foreign]
        assert [case["case"] for case in items(daemon, f"/v1/cases?{query}")] == ["its own"]
        assert items(daemon, f"/v1/history?{query}")[0]["pass"] == 1
        assert items(daemon, f"/v1/runs?{query}") == []


def test_an_import_takes_only_times_that_stand_alone(daemon):
    job = daemon.job(**SMALL)
    for when in ("-3d", "1969-12-31T23:59:59Z", "2020-01-31T12:00:00", "2020-01-31T12:00:00+000"):
        body = export_of(jobs=[redated(job, when)])
        status, problem = daemon.request("POST", "/v1/import", body)
        assert (status, "created_at" in problem["detail"]) == (422, True)
    noons = ["12:00:00+0000", "17:30:00+0530", "07:00:00-05", "13:00:00 +0100", "08:30:00-03:30"]
    jobs = [redated(job, f"2020-01-31T{noon}") for noon in noons]
    daemon.ok("POST", "/v1/import", export_of(jobs=jobs))
    noon = quote("2020-01-31T12:00:00+0000")
    assert items(daemon, f"/v1/jobs?since={noon}&until={noon}") == jobs[::-1]


def test_pages_are_not_shifted_by_new_jobs(daemon):
    ids = [daemon.job(**SMALL)["id"] for _ in range(4)]
    first = daemon.get("/v1/jobs?limit=2")
    daemon.job(**SMALL)
    second = daemon.get(f"/v1/jobs?limit=2&cursor={first['next']}")
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


def test_counts_group_by_day_and_label(filled):
    daemon, _ = filled
    days = items(daemon, "/v1/history?bucket=day&group_by=op,target&host=old")
    assert [(row["day"], row["op"], row["target"], row["pass"]) for row in days] == [
        ("2020-01-30", "remainder", "v100", 1),
        ("2020-01-31", "remainder", "v100", 2),
    ]
    commits = items(daemon, "/v1/history?group_by=label:commit")
    assert {row["label:commit"]: (row["pass"], row["fail"]) for row in commits} == {
        None: (3, 1),
        "a:1": (1, 0),
        HOSTILE: (1, 0),
    }


def test_csv_keeps_text_as_text(filled):
    daemon, ids = filled
    jobs = table(daemon, "/v1/jobs?format=csv")
    assert [job["id"] for job in jobs] == ids[::-1]
    assert (jobs[0]["verdict"], jobs[0]["mismatches"]) == ("fail", "4")
    assert json.loads(jobs[1]["labels"])["commit"] == HOSTILE
    commits = table(daemon, "/v1/history?group_by=label:commit&format=csv")
    assert [row["label:commit"] for row in commits] == ["", "'" + HOSTILE, "a:1"]
    assert table(daemon, "/v1/cases?format=csv&status=failing")[0]["since_job"] == ids[5]
    page = daemon.send("GET", "/v1/jobs?format=csv&limit=5")
    (last,) = table(daemon, f"/v1/jobs?format=csv&cursor={page.headers['Next-Cursor']}")
    assert last["id"] == ids[0]


def test_csv_without_a_limit_has_every_job(daemon):
    job = daemon.job(**SMALL)
    more = [redated(job, job["created_at"]) for _ in range(1200)]
    daemon.ok("POST", "/v1/import", export_of(jobs=more))
    assert len({row["id"] for row in table(daemon, "/v1/jobs?format=csv")}) == 1201


def test_a_case_tells_since_when_it_fails(daemon):
    jobs = [daemon.judge(pack("float32", [value] * 4), **ONE_MOD_TWO) for value in (1, 0, 0)]
    (case,) = items(daemon, "/v1/cases?status=failing")
    assert (case["case"], case["op"], case["backend"]) == (jobs[0]["case"], "remainder", "external")
    assert case["since"] == {"job": jobs[1]["id"], "at": jobs[1]["created_at"]}
    assert (case["last"]["job"], case["last"]["summary"]) == (jobs[2]["id"], jobs[2]["summary"])
    assert case["recent"] == ["pass", "fail", "fail"]
    assert items(daemon, "/v1/cases?status=passing,flaky") == []


@pytest.mark.parametrize(("seeds", "status"), [("1111", "flaky"), ("1234", "intermittent")])
def test_verdicts_that_alternate(daemon, seeds, status):
    for seed, value in zip(seeds, (1, 0, 1, 0), strict=True):
        daemon.judge(pack("float32", [value] * 4), **ONE_MOD_TWO | {"seed": seed})
    assert [case["status"] for case in items(daemon, "/v1/cases")] == [status]


def test_changes_between_nights(daemon):
    def lengths(changes):
        return {
            kind: [
                daemon.get(f"/v1/jobs/{change['job'] or change['baseline_job']}")["stats"][
                    "elements"
                ]
                for change in changes[kind]
            ]
            for kind in ("regressed", "fixed", "new", "missing", "drifted", "slower")
            if changes[kind]
        }

    first = night(daemon, {1: 1, 2: 0, 3: 1, 5: 1, 6: 1, 7: 0}, tolerance=0.1)
    night(daemon, {1: 0}, name="another")
    second = night(daemon, {1: 0, 2: 1, 4: 1, 5: 1.09, 6: 1, 7: 0}, tolerance=0.1)
    changes = daemon.get(f"/v1/runs/{second['id']}/changes")
    assert changes["baseline"] == first["id"]
    assert lengths(changes) == {
        "regressed": [1],
        "fixed": [2],
        "new": [4],
        "missing": [3],
        "drifted": [5],
    }
    assert changes["drifted"][0]["after"]["limit_used"] == pytest.approx(0.9, abs=1e-3)
    backwards = daemon.get(f"/v1/runs/{first['id']}/changes?baseline={second['id']}")
    assert lengths(backwards) == {"regressed": [2], "fixed": [1], "new": [3], "missing": [4]}
    alone = daemon.get(f"/v1/runs/{first['id']}/changes")
    assert (alone["baseline"], len(alone["new"])) == (None, 6)


def test_a_runs_id_is_the_same_in_capitals(daemon):
    run_id = daemon.run(jobs=[SMALL])["id"]
    for path in ("jobs?run=", "runs?run=", "export?run=", f"runs/{run_id}/changes?baseline="):
        assert daemon.get(f"/v1/{path}{run_id.upper()}") == daemon.get(f"/v1/{path}{run_id}")


def test_an_unknown_run_is_not_found(daemon):
    run = daemon.run(jobs=[SMALL])
    for path in ("x/changes", "x/junit", "x/failures", f"{run['id']}/changes?baseline=x"):
        assert daemon.request("GET", f"/v1/runs/{path}")[0] == 404
    assert daemon.request("GET", "/v1/export?run=x")[0] == 404


def test_runs_are_listed_and_filtered(daemon):
    first = daemon.run(name="a", labels={"commit": "1"}, jobs=[SMALL])
    second = night(daemon, {4: 0}, name="b")
    for query, expected in [
        ("", [second, first]),
        ("name=a", [first]),
        ("verdict=fail", [second]),
        ("label=commit:1&since=-1h", [first]),
        ("backend=external&op=remainder", [second]),
        ("op=exp", []),
    ]:
        assert items(daemon, f"/v1/runs?{query}") == expected
    assert [row["fail"] for row in table(daemon, "/v1/runs?format=csv")] == ["1", "0"]


def test_failures_are_grouped(daemon):
    run = night(daemon, {1: 1, 2: 0, 3: 0})
    groups = items(daemon, f"/v1/runs/{run['id']}/failures")
    assert sum(group["count"] for group in groups) == 2
    for group in groups:
        job = daemon.get(f"/v1/jobs/{group['job']}")
        assert (group["op"], group["dtypes"]) == ("remainder", ["float32"])
        assert (group["summary"], group["verdict"]) == (job["summary"], "fail")
        assert group["diagnosis"] == next((d["kind"] for d in job["diagnosis"]), None)


def junit(daemon, run):
    suite = ElementTree.fromstring(daemon.get(f"/v1/runs/{run['id']}/junit")).find("testsuite")
    outcomes = [next((child.tag for child in case), "pass") for case in suite.iter("testcase")]
    stated = [int(suite.get(count)) for count in ("tests", "failures", "errors", "skipped")]
    assert stated == [len(outcomes), *map(outcomes.count, ("failure", "error", "skipped"))]
    return suite, outcomes


def test_junit_outcomes(daemon):
    suite, outcomes = junit(daemon, night(daemon, {1: 1, 2: 0}, name=HOSTILE))
    assert outcomes == ["pass", "failure"]
    assert suite.get("name") == HOSTILE[:-2] + "\ufffd\ufffd"
    known = night(daemon, {1: 1, 2: 0}, expect="fail", reason="<known>")
    suite, outcomes = junit(daemon, known)
    assert outcomes == ["failure", "skipped"]
    assert "<known>" in suite.find("testcase/skipped").get("message")


def test_junit_names_are_unique_and_the_same_each_night(daemon):
    def names(*seeds):
        run = daemon.run(jobs=[SMALL | {"seed": seed} for seed in seeds])
        return {case.get("name") for case in junit(daemon, run)[0].iter("testcase")}

    assert len(names(1, 2)) == 2
    assert names(1, 2) == names(3, 4)


def test_junit_of_an_unfinished_run_is_no_pass(daemon):
    assert junit(daemon, daemon.ok("POST", "/v1/runs?wait=0", {"open": True}))[1] == ["error"]
    shard = daemon.run(jobs=[SMALL, SMALL], shard="0/2", run_key="k")
    (merged,) = items(daemon, "/v1/runs?state=incomplete")
    assert junit(daemon, shard)[1] == ["pass"]
    assert junit(daemon, merged)[1] == ["pass", "error"]


def test_retention_keeps_counts_and_cases(start_daemon):
    daemon = start_daemon()
    job = daemon.job(**SMALL)
    old = export_of(jobs=[redated(job, "2020-01-31T00:00:00Z")])
    daemon.ok("POST", "/v1/import", old)
    daemon.stop()
    daemon = start_daemon("--retain", 30, db=daemon.db)
    eventually(lambda: items(daemon, "/v1/jobs") == [job])
    assert daemon.ok("POST", "/v1/import", old)["jobs"] == {"imported": 0, "skipped": 1}
    assert [row["pass"] for row in items(daemon, "/v1/history?bucket=day")] == [1, 1]
    assert items(daemon, "/v1/cases")[0]["recent"] == ["pass", "pass"]


@pytest.fixture
def metrics(start_daemon):
    daemon = start_daemon("--target", 'a "b" \\c')
    daemon.run(name="n", jobs=[SMALL, SMALL], shard="0/2", run_key="k")
    daemon.run(name="n", jobs=[SMALL, SMALL], shard="0/2", run_key="k")
    daemon.judge(pack("float32", [0] * 4), **ONE_MOD_TWO)
    daemon.ok("POST", "/v1/jobs", SMALL | {"backend": "external"})
    return daemon.get("/metrics")


def test_metrics(metrics):
    lines = [line.rsplit(" ", 1) for line in metrics.decode().splitlines() if line[0] != "#"]
    value = {name: float(number) for name, number in lines}
    target = r'target="a \"b\" \\c"'
    assert value['keval_jobs_total{verdict="pass"}'] == 2
    assert value['keval_jobs_total{verdict="fail"}'] == 1
    assert value['keval_jobs_in_progress{state="awaiting_upload"}'] == 1
    assert value['keval_job_duration_seconds_bucket{le="+Inf"}'] == 3
    assert value[f'keval_cases{{backend="external",{target},status="failing"}}'] == 1
    assert value[f'keval_cases{{backend="builtin",{target},status="failing"}}'] == 0
    assert value[f'keval_missing_shards{{name="n",backend="builtin",{target}}}'] == 1
    reported = value[f"keval_target_last_report_timestamp_seconds{{{target}}}"]
    assert reported == pytest.approx(time.time(), abs=600)


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_metrics(metrics):
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
