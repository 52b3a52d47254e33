"""What a farm's owner asks in the morning, over several nights and boards."""

import csv
import io

import pytest
from command_line import Keval, mutant
from nights import Nights, case_of

WHY = {"reason": "known", "expires": "30d"}


@pytest.fixture
def farm(daemon, shared_daemon):
    return Nights(daemon, shared_daemon)


@pytest.fixture
def keval(daemon, tmp_path):
    return Keval(tmp_path, daemon.url)


def ops(daemon, query):
    return sorted(case["op"] for case in daemon.items(f"/v1/cases?{query}"))


def test_a_bad_board_is_found_by_its_host_and_driver(daemon, farm):
    for night in range(3, 6):
        farm.push(night, "bad", "FP", labels={"driver": "2"})
        farm.push(night, "good", "PP", labels={"driver": "1"})
    (case,) = daemon.items("/v1/cases?status=failing")
    assert (case["host"], case["since_build"], case["failure"]["build"]) == ("bad", "c3", "c5")
    assert (case["last"]["host"], case["last"]["verdict"]) == ("good", "pass")
    assert case["follows"] == {"hosts": ["bad"], "labels": {"driver": "2"}}
    assert case["failure"]["summary"] == farm.failed["summary"]
    for query in ("host=bad", "label=driver:2", "first_bad=c3"):
        assert ops(daemon, query) == ["exp"]
    for query in ("host=good", "label=driver:1", "first_bad=c4"):
        assert ops(daemon, f"status=failing&{query}") == []
    (row,) = csv.DictReader(io.StringIO(daemon.get("/v1/cases?host=bad&format=csv").decode()))
    assert (row["since_build"], row["waived"]) == ("c3", "false")


@pytest.mark.parametrize("order", [1, -1])
def test_boards_that_take_turns_are_each_compared_with_themselves(daemon, farm, order):
    boards = [("bad", "F"), ("good", "P")][::order]
    first, second = (farm.push(1, *board) for board in boards)
    assert farm.changes(second) == ({} if order == 1 else {"new": [("exp", "bad")]})
    runs = [farm.push(night, *board) for night in (2, 3) for board in boards]
    assert [farm.changes(run) for run in runs] == [{}] * 4
    assert daemon.get(f"/v1/runs/{runs[0]}/changes")["baseline"] == first
    assert farm.changes(farm.push(4, "bad", "F")) == {}
    assert farm.changes(farm.push(4, "good", "F")) == {"regressed": [("exp", "good")]}
    assert farm.changes(farm.push(5, "bad", "P")) == {"fixed": [("exp", "bad")]}


def test_a_bad_board_hides_no_regression_under_its_key(farm):
    for night, good in ((1, "PP"), (2, "FF")):
        farm.push(night, "bad", "FP" if night == 1 else "FF", run_key=f"n{night}")
        run = farm.push(night, "good", good, run_key=f"n{night}")
    assert farm.changes(run) == {"regressed": [("exp", "good"), ("log", "bad", "good")]}


def test_a_case_that_moves_between_hosts_breaks_and_is_fixed_once(farm):
    story = zip("abcabcab", "PPFFPPFP", strict=True)
    runs = [
        farm.push(night, host, letter, run_key=f"n{night}", shard="0/2")
        for night, (host, letter) in enumerate(story, -2)
    ]
    kinds = [" ".join(farm.changes(run)) for run in runs]
    assert kinds == ["new", "", "regressed", "", "fixed", "", "regressed", "fixed"]
    (first,) = farm.central.get(f"/v1/runs/{runs[6]}/changes")["regressed"]
    assert (first["before"]["build"], first["after"]["build"]) == ("c3", "c4")


@pytest.mark.parametrize("lost", [" P", "EP", "SP"])
def test_a_verdict_is_compared_across_lost_nights(daemon, farm, lost):
    for name, before, after, kind in [
        ("broke", "P", "F", "regressed"),
        ("mended", "F", "P", "fixed"),
        ("still", "F", "F", None),
    ]:
        nights = enumerate([before + "P", lost, lost, after + "P"])
        runs = [farm.push(night, "b", letters, name=name) for night, letters in nights]
        assert farm.changes(runs[1]) == {"missing": [("exp", "b")]}
        assert farm.changes(runs[3]) == ({kind: [("exp", "b")]} if kind else {})
    chosen = daemon.get(f"/v1/runs/{runs[3]}/changes?baseline={runs[2]}")
    assert len(chosen["new"]) == 1


def test_another_suite_or_a_cancelled_run_makes_no_failure_old(farm):
    farm.push(1, "b", "P")
    farm.push(2, "b", "E")
    farm.push(3, "b", "F", name="trial")
    farm.push(3, "b", "F", state="cancelled")
    assert farm.changes(farm.push(4, "b", "F")) == {"regressed": [("exp", "b")]}


def test_the_gate(daemon, farm, keval):
    def gate(status):
        return keval("history", "changes", "--name", "nightly", "--gate", status=status).stderr

    assert "no run matches" in gate(2)
    for night, (letters, status) in enumerate(
        [("PP", 0), ("FP", 1), ("FP", 0), ("FE", 2), ("FPX", 0), ("FPXF", 1), ("PFXE", 1)], -5
    ):
        farm.push(night, "b", letters)
        assert ("shut" in gate(status)) == (status > 0)
    daemon.ok("POST", "/v1/waivers", WHY | {"op": "log"})
    assert "incomplete" in gate(2)
    farm.push(2, "b", "PF", run_key="k2", shard="0/2")
    assert "1 of 2 shards" in gate(2)
    farm.push(2, "b", "  X", run_key="k2", shard="1/2")
    gate(0)
    assert "--gate" in keval.refusal("history", "cases", "--gate")
    assert "empty" in keval.refusal("history", "changes", "--gate", "--run-key", "")


def test_the_gate_judges_every_target_of_the_night(farm, keval):
    for night, letter in ((4, "P"), (5, "F")):
        farm.push(night, "a", letter, run_key=f"n{night}", target="first")
        farm.push(night, "b", "P", run_key=f"n{night}", target="last")
    assert "1 new unwaived failure on first" in keval("history", "--gate", status=1).stderr
    keval("history", "--gate", "--target", "last")
    keval("history", "--gate", "--run-key", "n4")


def test_a_failure_that_leaves_its_waivers_scope_is_new(daemon, farm):
    daemon.ok("POST", "/v1/waivers", WHY | {"labels": {"driver": "1"}})
    farm.push(1, "b", "F", labels={"driver": "1"})
    assert farm.changes(farm.push(2, "b", "F", labels={"driver": "1"})) == {}
    run = farm.push(3, "b", "F", labels={"driver": "2"})
    assert farm.changes(run) == {"regressed": [("exp", "b")]}


def test_silent_boards(daemon, farm, keval):
    for night in (2, 3):
        farm.push(night, "dead", "F")
        farm.push(night, "gone", "P", target="old")
    for night, letter in ((4, "P"), (5, "E")):
        farm.push(night, "alive", " P")
        farm.push(night, "unplugged", " " + letter)

    def statuses(query=""):
        return {
            (target["target"], target["status"]): {h["host"]: h["status"] for h in target["hosts"]}
            for target in daemon.items(f"/v1/targets{query}")
        }

    assert statuses() == {
        ("npu", "reporting"): {"alive": "reporting", "dead": "silent", "unplugged": "no_verdicts"},
        ("old", "silent"): {"gone": "silent"},
    }
    assert statuses("?target=old&silent_after=1w") == {("old", "reporting"): {"gone": "reporting"}}
    first = daemon.get("/v1/targets?limit=1")
    assert [host["failing"] for host in first["items"][0]["hosts"]] == [0, 1, 0]
    assert daemon.get(f"/v1/targets?cursor={first['next']}")["items"][0]["target"] == "old"
    silent = daemon.get("/v1/morning")["silent"]
    assert [host["host"] for t in silent for host in t["hosts"]] == ["dead", "unplugged", "gone"]
    assert "unplugged" in keval("history", "morning").stdout.split("Silent boards")[1]
    assert "no_verdicts" in keval("history", "targets").stdout
    assert "30h" in keval.refusal("history", "targets", "--silent-after", "soon")


def test_the_morning_groups_regressions_by_build(daemon, farm, keval):
    for night, letters in enumerate(["PPPP", "PFPP", "PPPP", "PFPP", "FPPP", "FPFP"]):
        for target in ("gpu", "npu"):
            farm.push(night, f"{target}1", letters, target=target)
    farm.push(5, "npu2", "FPPF")
    morning = daemon.get("/v1/morning")
    assert morning["counts"] == {
        "failing": 5,
        "regressed": 4,
        "waived": 0,
        "passing": 1,
        "flaky": 2,
    }
    assert [
        (r["last_good"]["build"], r["first_bad"]["build"], r["targets"], r["cases"][0]["op"])
        for r in morning["regressions"]
    ] == [("c4", "c5", ["gpu", "npu"], "neg"), ("c3", "c4", ["gpu", "npu"], "exp")]
    assert [(case["op"], case["host"]) for case in morning["other_failures"]] == [("abs", "npu2")]
    assert [board["host"] for board in morning["matrix"]["boards"]] == ["gpu1", "npu1", "npu2"]
    assert {row["op"]: row["cells"] for row in morning["matrix"]["cases"]} == {
        "abs": ["passing", "passing", "failing"],
        "neg": ["failing", "failing", "passing"],
        "exp": ["failing"] * 3,
    }
    assert daemon.get("/v1/morning?target=gpu")["counts"]["failing"] == 2
    assert daemon.get("/v1/morning?backend=other")["regressions"] == []
    text = keval("history", "morning").stdout
    assert "last good c4" in text and "first bad c5" in text and case_of("log") in text


def test_lists_show_the_host_and_the_build(farm, keval):
    farm.push(4, "board7", "P")
    farm.push(5, "board7", "F")
    for view in ("jobs", "runs", "cases", "changes"):
        row = keval("history", view).stdout.splitlines()[1].split()
        assert {"board7", "c5"} <= set(row), view


def test_a_pushed_job_offers_only_a_replay_that_works(daemon, keval):
    keval.write("suite.json", {"jobs": [{"op": "neg", "dtype": "float32", "shapes": [[1003]]}]})
    plugin = ("--plugin", mutant("no_tail_loop"))
    keval("run", "suite.json", *plugin, "--push", daemon.url, status=1)
    (job,) = daemon.items("/v1/jobs")
    shown = keval("show", job["id"], status=1).stdout
    assert "  replay " not in shown and "--plugin FILE" in shown
    assert keval.json("replay", job["id"], *plugin, status=1)["case"] == job["case"]
