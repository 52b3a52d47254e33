"""Waivers and retirements."""

import json

import pytest
from command_line import Keval
from harness import eventually
from nights import Nights, case_of

WHY = {"reason": "known", "expires": "30d"}


@pytest.fixture
def farm(daemon, shared_daemon):
    """exp fails on both boards, and log on b2 alone."""
    made = Nights(daemon, shared_daemon)
    for night, letters in ((3, ("PPP", "PPP")), (4, ("FPP", "FFP"))):
        for number in (1, 2):
            made.push(night, f"b{number}", letters[number - 1], labels={"driver": f"d{number}"})
    return made


def broken(daemon):
    cases = daemon.items("/v1/cases?status=failing&waived=false")
    assert daemon.get("/v1/morning")["counts"]["failing"] == len(cases)
    return sorted(case["op"] for case in cases)


def waive(daemon, **terms):
    return daemon.ok("POST", "/v1/waivers", WHY | terms)


def retire(daemon, **terms):
    return daemon.ok("POST", "/v1/retirements", {"reason": "gone"} | terms)


def withdraw(daemon, kind, ruling):
    return daemon.ok("POST", f"/v1/{kind}/{ruling['id']}/withdraw")


def test_a_waiver_covers_its_scope_and_no_more(daemon, farm):
    for scope, left in [
        ({"case": case_of("exp")}, ["log"]),
        ({"op": "LOG"}, ["exp"]),
        ({"dtype": "fp32"}, []),
        ({"dtype": "fp16"}, ["exp", "log"]),
        ({"backend": "mine", "target": "npu"}, []),
        ({"backend": "other"}, ["exp", "log"]),
        ({"target": "gpu", "op": "exp"}, ["exp", "log"]),
        ({"host": "b1"}, ["exp", "log"]),
        ({"host": "b2"}, ["exp"]),
        ({"labels": {"driver": "d2", "commit": "c4"}}, ["exp"]),
        ({"labels": {"driver": "d2", "commit": "c3"}}, ["exp", "log"]),
    ]:
        waiver = waive(daemon, **scope)
        assert broken(daemon) == left, scope
        assert len(daemon.items("/v1/cases?waived=true")) == 2 - len(left)
        assert withdraw(daemon, "waivers", waiver)["state"] == "withdrawn"
        assert broken(daemon) == ["exp", "log"]
    assert daemon.items("/v1/waivers") == []


def test_waivers_add_up_and_cover_later_failures(daemon, farm):
    waivers = [waive(daemon, host=host) for host in ("b1", "b2")]
    assert ([waiver["cases"] for waiver in waivers], broken(daemon)) == ([1, 2], [])
    run = farm.push(5, "b1", "FPF")
    assert broken(daemon) == []
    assert [item["waived"] for item in daemon.get(f"/v1/runs/{run}/changes")["regressed"]] == [True]
    farm.push(5, "b3", "F")
    (case,) = daemon.items("/v1/cases?status=failing&waived=false")
    assert [(host["host"], host["waiver"]) for host in case["hosts"]] == [
        ("b3", None),
        ("b1", waivers[0]["id"]),
        ("b2", waivers[1]["id"]),
    ]


def test_a_waiver_expires_and_can_be_renewed(daemon, farm):
    waiver = waive(daemon, op="exp", expires="1s")
    eventually(lambda: daemon.get(f"/v1/waivers/{waiver['id']}")["state"] == "expired")
    assert broken(daemon) == ["exp", "log"]
    path = f"/v1/waivers/{waiver['id']}/renew"
    for expires, listed in ((None, ["expired"]), ("6d", ["active"]), ("2999-01-31", [])):
        renewed = expires and daemon.ok("POST", path, {"expires": expires})
        assert [w["state"] for w in daemon.get("/v1/morning")["expiring_waivers"]] == listed
    assert (renewed["expires_at"], broken(daemon)) == ("2999-01-31T23:59:59.999Z", ["log"])
    withdraw(daemon, "waivers", waiver)
    assert daemon.request("POST", path, {"expires": "1d"})[0] == 409


def test_a_retired_case_is_hidden_until_it_runs_again(daemon, farm):
    retirement = retire(daemon, case=case_of("exp"))
    assert broken(daemon) == ["log"]
    assert [case["op"] for case in daemon.items("/v1/cases?retired=true")] == ["exp"]
    assert [host["failing"] for host in daemon.items("/v1/targets")[0]["hosts"]] == [0, 1]
    farm.push(5, "b1", "F")  # It ran before the retirement, and arrived after.
    assert broken(daemon) == ["log"]
    farm.push(5.5, "b1", "F")
    assert broken(daemon) == ["exp", "log"]
    assert daemon.get(f"/v1/retirements/{retirement['id']}")["state"] == "lapsed"


def test_a_retired_host_neither_fails_nor_is_silent(daemon, farm):
    farm.push(4, "b2", "   F")
    retirement = retire(daemon, host="b2")
    assert broken(daemon) == ["exp"]
    assert [case["op"] for case in daemon.items("/v1/cases?retired=true")] == ["abs"]
    (target,) = daemon.get("/v1/morning?silent_after=1h")["silent"]
    assert [host["host"] for host in target["hosts"]] == ["b1"]
    assert b'host="b2"' not in daemon.get("/metrics")
    withdraw(daemon, "retirements", retirement)
    assert broken(daemon) == ["abs", "exp", "log"]
    retire(daemon, host="b2", target="npu")
    farm.push(5.5, "b2", "  F")
    assert broken(daemon) == ["exp", "neg"]
    assert daemon.items("/v1/targets")[0]["hosts"][1]["status"] == "reporting"


def test_they_survive_export_and_import(daemon, farm, start_daemon):
    def answers(each):
        return [each.get(f"/v1/{path}") for path in ("waivers", "retirements", "morning")]

    assert json.loads(daemon.get("/v1/export").splitlines()[0])["version"] == 1
    kept = waive(daemon, op="exp", labels={"driver": "d1"}, link="https://bugs.example/1")
    dropped = waive(daemon, op="log")
    retire(daemon, host="b2")
    older = daemon.get("/v1/export")
    withdraw(daemon, "waivers", dropped)
    daemon.ok("POST", f"/v1/waivers/{kept['id']}/renew", {"expires": "2d"})
    newer = daemon.get("/v1/export")
    assert json.loads(newer.splitlines()[0])["version"] == 2
    for exports, fresh in (((older, newer), 2), ((newer, older), 0)):
        copy = start_daemon()
        replies = [copy.ok("POST", "/v1/import", export) for export in exports]
        assert replies[1]["waivers"] == {"imported": fresh, "skipped": 2 - fresh}
        assert answers(copy) == answers(daemon)
        assert copy.get("/v1/export") == newer
    assert b"waiver" not in daemon.get(f"/v1/export?run={farm.push(5, 'b1', 'P')}")
    status, problem = copy.request("POST", "/v1/import", newer.replace(b"https:", b"javascript:"))
    assert (status, "line 2" in problem["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("kind", "body", "word"),
    [
        ("waivers", WHY, "scope"),
        ("waivers", WHY | {"labels": {}, "link": "https://a.example"}, "scope"),
        ("waivers", WHY | {"op": "exp", "host": ""}, "host is empty"),
        ("waivers", WHY | {"op": "expp"}, '"exp"'),
        ("waivers", WHY | {"hots": "b1"}, '"host"'),
        ("waivers", WHY | {"op": "exp", "reason": None}, "reason is missing"),
        ("waivers", WHY | {"op": "exp", "expires": None}, "30d"),
        ("waivers", WHY | {"op": "exp", "expires": "2020-01-31"}, "future"),
        ("waivers", WHY | {"op": "exp", "expires": "999999999w"}, "10000"),
        ("waivers", WHY | {"op": "exp", "link": "javascript:alert(1)"}, "https://"),
        ("waivers", [], "object"),
        ("retirements", {"reason": "r"}, "either"),
        ("retirements", {"reason": "r", "host": "a", "case": "b"}, "either"),
        ("retirements", {"reason": "r", "host": "a", "backend": "b"}, "backend"),
        ("retirements", {"reason": "r", "op": "exp"}, "unknown field"),
        ("retirements", {"reason": "r", "host": "typo"}, "nothing to retire"),
    ],
)
def test_a_bad_one_names_its_cause(shared_daemon, kind, body, word):
    status, problem = shared_daemon.request("POST", f"/v1/{kind}", body)
    assert (status, shared_daemon.items(f"/v1/{kind}")) == (422, [])
    assert word in problem["detail"]


def test_a_retried_request_makes_one_waiver(daemon):
    def post(op):
        return daemon.request("POST", "/v1/waivers", WHY | {"op": op}, {"Idempotency-Key": "k"})

    assert post("exp") == post("exp")
    assert post("log")[0] == 422
    (waiver,) = daemon.items("/v1/waivers")
    assert daemon.request("GET", f"/v1/retirements/{waiver['id']}")[0] == 404


def test_the_commands(daemon, farm, tmp_path):
    keval = Keval(tmp_path, daemon.url)
    why = ("--reason", "vendor bug", "--expires", "3d")
    waiver = keval.json("waive", "--op", "log", "--label", "driver=d2", *why)
    assert "op log, driver=d2" in keval("history", "waivers").stdout
    assert "vendor bug" in keval("history", "morning").stdout
    assert "waived" in keval("history", "cases", "--waived").stdout.split()
    assert [c["op"] for c in keval.json("history", "--status=failing", "--unwaived")["items"]] == [
        "exp"
    ]
    assert "no failure rests on it" in keval("waive", "--host", "typo", *why).stderr
    keval("waive", "--renew", waiver["id"], "--expires", "2999-01-31")
    assert "2999-01-31" in keval("history", "waivers", "--csv").stdout
    keval("waive", "--withdraw", waiver["id"])
    assert waiver["id"] in keval("history", "waivers", "--withdrawn").stdout

    retirement = keval.json("retire", "--case", case_of("exp"), "--reason", "removed")
    assert "removed" in keval("history", "retirements").stdout
    assert "retired" in keval("history", "cases", "--retired").stdout.split()
    keval("retire", "--withdraw", retirement["id"])
    assert broken(daemon) == ["exp", "log"]
    assert "--reason" in keval.refusal("waive", "--op", "exp")
    assert "--expires" in keval.refusal("waive", "--renew", waiver["id"])
    assert "alone" in keval.refusal("retire", "--withdraw", waiver["id"], "--host", "b1")
