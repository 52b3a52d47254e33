"""keval's commands for suites and history: run, push, history, show and backup."""

import csv
import json
import re
import signal
from xml.etree import ElementTree

import pytest
from command_line import EXAMPLE, SOUND, Keval, mutant, replay_line
from harness import BUILD, ROOT, eventually

pytestmark = pytest.mark.numerics  # keval has one thread

SUITE = {
    "name": "nightly",
    "seed": 1,
    "jobs": [{"op": ["remainder", "add"], "dtype": ["float32", "int32"], "shapes": [[999]]}],
}


@pytest.fixture
def keval(tmp_path, daemon):
    made = Keval(tmp_path, daemon.url)
    made.write("suite.json", SUITE)
    return made


def test_the_smoke_suite_passes(keval):
    output = keval("run", ROOT / "deploy/suites/smoke.json", "--junit", "out/junit.xml").stdout
    rows = re.findall(r"^pass +\w+ +\w+ +\[", output, re.MULTILINE)
    assert len(rows) == len(
        list(ElementTree.parse(keval.folder / "out/junit.xml").iter("testcase"))
    )
    assert f"{len(rows)} jobs: {len(rows)} pass" in output


@pytest.mark.parametrize(
    ("name", "counts"), [("tpows", {"pass": 11}), ("known-failure", {"pass": 1, "xfail": 1})]
)
def test_the_example_suites_pass(keval, name, counts):
    run = keval.json("run", ROOT / f"deploy/suites/{name}.json")
    assert {kind: count for kind, count in run["counts"].items() if count} == counts


def test_csv_has_control_characters_only_in_a_file(keval):
    target = "a\x1b[2J\tb\nc\x9b"
    keval("submit", "neg", "--shape", 3, "--label", f"odd={target}")
    words = ["history", "counts", "--group-by", "label:odd", "--csv"]
    assert '"a\\x1b[2J\tb\nc\\xc2\\x9b"' in keval(*words).stdout
    with (keval.folder / "counts.csv").open("w") as file:
        keval(*words, stdout=file)
    assert target in (keval.folder / "counts.csv").read_text()


def test_the_nightly_suite_is_valid(daemon):
    suite = json.loads((ROOT / "deploy/suites/nightly.json").read_text())
    run = daemon.ok("POST", "/v1/runs?wait=0", suite | {"backend": "external"})
    assert run["total"] > len(daemon.get("/v1/ops")["items"])


def test_exit_status_follows_the_run(keval):
    broken = ["--plugin", mutant("nan_lost")]
    output = keval("run", "suite.json", *broken, status=1).stdout
    assert "2 pass, 2 fail" in output and "keval replay" in output
    known = {"jobs": [{"op": "add", "dtype": "f32", "shapes": [[999]], "expect": "fail"}]}
    keval("run", known, *broken)
    assert "xpass" in keval("run", known, status=1).stdout
    assert "nothing was judged" in keval("run", known, "--plugin", EXAMPLE, status=2).stdout
    assert "nothing was judged" in keval("run", known, "--shard", "1/2", status=2).stdout


def test_known_wrong_values_waive_no_crash_or_hang(keval):
    job = {"op": "neg", "dtype": "f32", "shapes": [[999]], "expect": {"checks": ["values"]}}
    known = {"jobs": [job]}
    run = keval.json("run", known, "--plugin", mutant("nan_lost"), "--junit", "known.xml")
    assert run["counts"]["xfail"] == 1
    assert "known failure" in (keval.folder / "known.xml").read_text()
    assert keval.json("run", known, status=1)["counts"]["xpass"] == 1
    for act, timeout_s in ("abort", 30), ("hang", 0.2):
        suite = {"jobs": [job | {"timeout_s": timeout_s}]}
        run = keval.json("run", suite, "--plugin", f"{BUILD}/unruly.so,{act}", status=1)
        assert run["counts"]["fail"] == 1


def test_a_suite_runs_on_a_plugin_whose_name_starts_with_external(keval):
    suite = SUITE | {"backend": "external_lib"}
    keval("run", suite, "--plugin", f"external_lib={BUILD}/libm.so")


def test_a_plugin_is_judged_whatever_backend_the_suite_names(keval):
    suite = SUITE | {"backend": "builtin"}
    keval("run", suite, "--plugin", mutant("fmod_for_remainder"), status=1)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ([{"jobs": [{"op": "exp"}, {"op": "lgo"}]}], "/jobs/1"),
        ([{"op": "exp"}], "keval submit"),
        (["suite.json", "--shard", "2/2"], "shard"),
        (["suite.json", "--backend", "external"], "--exec"),
        (["suite.json", "--shard", "0/2", "--push", "URL"], "--run-key"),
        (["suite.json", "--push", "URL", "--spool", "suite.json"], "--spool"),
        (["suite.json", "--junit", "suite.json/report.xml"], "report.xml"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(keval, daemon, words, hint):
    assert hint in keval.refusal("run", *(daemon.url if w == "URL" else w for w in words))
    assert daemon.get("/v1/jobs")["items"] == []


@pytest.mark.parametrize(
    "fields", [{"inputs": [{"upload": True}]}, {"matrix": {"backend": ["builtin", "External"]}}]
)
def test_a_run_does_not_wait_for_uploads(keval, daemon, fields):
    suite = {"jobs": [{"op": "exp", "shape": [2], **fields}]}
    assert "needs an upload" in keval.refusal("run", suite)
    assert daemon.items("/v1/jobs?state=awaiting_upload") == []


def test_an_interrupt_cancels_the_run(keval, daemon):
    with keval.start("run", {"jobs": [{"op": "*"}]}) as process:
        eventually(lambda: daemon.get("/v1/jobs?state=done")["items"])
        process.send_signal(signal.SIGINT)
    eventually(lambda: daemon.get("/v1/runs?state=cancelled")["items"])


def shard(index, daemon):
    return [
        "run",
        "suite.json",
        "--local",
        "--shard",
        f"{index}/2",
        "--run-key",
        "k",
        "--push",
        daemon.url,
    ]


def test_shards_merge_and_a_missing_one_is_no_pass(keval, daemon):
    keval(*shard(0, daemon))
    (run,) = keval.json("history", "runs")["items"]
    assert "missing   shard 1\n" in keval("show", run["id"], status=2).stdout
    assert re.search(r"^incomplete .*\[1\]", keval("history", "runs").stdout, re.MULTILINE)
    assert "the run is incomplete" in keval("history", "changes").stdout
    keval(*shard(1, daemon))
    keval(*shard(1, daemon))
    assert "the run is" not in keval("history", "changes").stdout
    assert keval.json("show", run["id"])["counts"]["pass"] == 4
    assert len(daemon.get("/v1/jobs")["items"]) == 4
    assert list(keval.folder.glob("keval-unsent*")) == []


def test_a_failed_push_is_kept_and_sent_later(keval, daemon):
    daemon.stop()
    message = keval.refusal(*shard(0, daemon), "--retry", 0.2, "--spool", "spool")
    (kept,) = (keval.folder / "spool").iterdir()
    assert kept.name in message
    export = kept.read_bytes()
    keval.refusal("push", "spool", "--retry", 0)
    daemon.start(same_port=True)
    keval.refusal("push", keval.write("cut.jsonl", export[:-20]))
    assert "regular file" in keval.refusal("push", "/dev/stdin")
    assert "2 jobs sent" in keval("push", "spool").stdout and not kept.exists()
    assert keval.json("push", keval.write("mine.jsonl", export))["jobs"]["imported"] == 0
    assert (keval.folder / "mine.jsonl").exists()


def test_a_push_outlasts_a_restart(keval, daemon):
    daemon.stop()
    with keval.start(*shard(0, daemon), "--retry", 100) as process:
        assert "trying again" in process.stderr.readline()
        daemon.start(same_port=True)
        process.communicate()
    assert process.returncode == 0 and len(daemon.get("/v1/jobs")["items"]) == 2


def test_history_answers_what_broke(keval, daemon):
    def night(kernel, status, commit):
        words = ["--push", daemon.url, "--label", f"commit={commit}", "--target", "a&b c"]
        keval("run", "suite.json", "--plugin", kernel, *words, status=status)

    def rows(*words):
        return [line.split()[:3] for line in keval("history", *words).stdout.splitlines()[1:]]

    night(SOUND, 0, "a=1")
    night(mutant("nan_lost"), 1, "b")
    broken = [["add", "float32"], ["remainder", "float32"]]
    assert sorted(rows("--verdict", "fail")) == [["fail", *case] for case in broken]
    assert sorted(rows("--status", "failing", "--target", "a&b c")) == [
        ["failing", *case] for case in broken
    ]
    assert sorted(rows("changes", "--name", "nightly")[:2]) == [
        ["regressed", *case] for case in broken
    ]
    assert rows("--group-by", "label:commit") == [["a=1", "4", "0"], ["b", "2", "2"]]
    assert len(rows("--label", "commit=a=1", "--since", "-1d")) == 4
    assert len(list(csv.DictReader(keval("history", "--csv").stdout.splitlines()))) == 8
    cursor = keval("history", "--limit", 5).stderr.split()[-1]
    assert len(rows("--cursor", cursor)) == 3


def test_a_backup_opens_and_replaces_nothing_unasked(keval, daemon):
    run = keval.json("run", "suite.json")
    keval("backup", "copy.db")
    assert "--force" in keval.refusal("backup", "copy.db")
    assert "in use" in keval.refusal("backup", daemon.db, "--force")
    daemon.stop()
    keval.refusal("backup", "copy.db", "--force")
    assert [path.name for path in keval.folder.glob("copy*")] == ["copy.db"]
    assert keval.json("show", run["id"], "--db", "copy.db")["counts"] == run["counts"]


def test_a_run_that_arrives_late_is_not_the_latest(keval, daemon):
    def night(kernel, status):
        keval(
            "run",
            "suite.json",
            "--plugin",
            kernel,
            "--push",
            daemon.url,
            "--retry",
            0,
            status=status,
        )

    daemon.stop()
    night(SOUND, 2)
    daemon.start(same_port=True)
    night(mutant("nan_lost"), 1)
    keval("push", ".")
    late, latest = daemon.get("/v1/runs")["items"]
    changes = keval.json("history", "changes", "--name", "nightly")
    assert (changes["run"], changes["baseline"]) == (latest["id"], late["id"])
    assert (len(changes["regressed"]), changes["fixed"]) == (2, [])
    assert daemon.get(f"/v1/runs/{late['id']}/changes")["baseline"] is None
    assert len(daemon.get("/v1/cases?status=failing")["items"]) == 2


COPY = "cp {dir}/input0.bin {dir}/output.bin"
ZEROS = "truncate -r {dir}/input0.bin {dir}/output.bin"
COPYING = {"op": "abs", "dtype": "uint8", "shape": [8], "inputs": [{"integers": [1, 9]}]}


def test_a_suite_runs_a_command_shard_by_shard(keval, daemon):
    sizes = {"op": "abs", "dtype": "uint8", "matrix": {"shape": [[n] for n in range(1, 12)]}}
    keval.write("suite.json", {"jobs": [sizes]})
    for index in 0, 1:
        keval(*shard(index, daemon), "--exec", COPY, "--backend", "board")
    (run,) = daemon.items("/v1/runs")
    assert (run["backend"], run["state"], run["counts"]["pass"]) == ("external:board", "done", 11)
    output = keval("run", {"jobs": [COPYING]}, "--exec", ZEROS, status=1).stdout
    keval("-c", replay_line(output), program="bash", status=1)


def test_a_suite_outlasts_one_error_but_gives_up_on_a_lost_board(keval):
    suite = {"jobs": [COPYING | {"shape": [n]} for n in range(1, 9)]}
    command = (
        "echo >>calls; case $(wc -c <{dir}/input0.bin) in 2|4) " + COPY + ";; *) exit 255; esac"
    )
    run = keval.json("run", suite, "--exec", command, status=2)
    assert (run["state"], run["counts"]["pass"], run["counts"]["error"]) == ("done", 2, 6)
    assert (keval.folder / "calls").read_text() == "\n" * 7


def test_a_retry_tells_a_flake_and_fixes_nothing(keval, daemon):
    def night(key, command):
        words = ["--local", "--shard", "0/1", "--run-key", key, "--push", daemon.url]
        words += ["--exec", command, "--retry-failed", 2, "--label", f"commit={key}"]
        output = keval("run", {"jobs": [COPYING]}, *words, status=1).stdout
        return output, daemon.items("/v1/cases")[0]["status"]

    output, status = night("a", ZEROS)
    assert "failed 3 times" in output and status == "failing"
    output, status = night("b", f"mkdir once && {ZEROS} || {COPY}")
    assert re.search(r"^  flaky .*retry 1$", output, re.MULTILINE) and status == "flaky"
    changes = keval.json("history", "changes")
    assert changes["baseline"] and changes["fixed"] == []
    jobs = daemon.items(f"/v1/jobs?run={changes['run']}")
    assert [job["verdict"] for job in jobs] == ["pass", "fail"]
    assert jobs[0]["spec"] == jobs[1]["spec"]


@pytest.mark.heavy
def test_a_retry_is_the_same_case_and_spares_known_failures(keval, daemon):
    plan = {"op": "add", "dtype": "f32", "layouts": "any", "bounds": {}, "name": "sum"}
    known = {"op": "neg", "dtype": "f32", "shape": [999], "expect": "fail"}
    suite = {"layouts": "rows", "bounds": {"n": {"max": 1024}}, "jobs": [plan, known]}
    words = ["--plugin", mutant("nan_lost"), "--push", daemon.url, "--retry-failed", 1]
    run = keval.json("run", suite, *words, "--shard", "0/1", "--run-key", "k", status=1)
    assert (run["counts"]["fail"], run["counts"]["xfail"]) == (2, 1)
    assert len(daemon.items("/v1/cases")) == 2


def test_check_records_its_results_as_run_does(keval, daemon):
    words = ["--name", "a<b", "--junit", "out.xml", "--push", daemon.url, "--label", "commit=c1"]
    words += ["--exec", f"mkdir once && {ZEROS} || {COPY}", "--backend", "board", "--local"]
    case = ["abs", "--dtype", "u8", "--shape", 64]
    assert "flaky" in keval("check", *case, *words, "--retry-failed", 3, status=1).stdout
    (run,), (case,) = daemon.items("/v1/runs"), daemon.items("/v1/cases")
    assert (run["name"], run["backend"], run["labels"]) == (
        "a<b",
        "external:board",
        {"commit": "c1"},
    )
    assert (case["name"], case["status"]) == ("a<b", "flaky")
    tests = list(ElementTree.parse(keval.folder / "out.xml").iter("testcase"))
    assert [len(test) for test in tests] == [1, 0] and tests[0].get("name").startswith("a<b: abs")


def test_a_name_joins_a_case_and_survives_an_export(keval, daemon, start_daemon):
    job = {"op": "neg", "shape": [4], "seed": 1}
    named = [daemon.job(**job, name=name) for name in ("a", "b", "")] + [daemon.job(**job)]
    assert len({each["case"] for each in named}) == 3 and named[2]["case"] == named[3]["case"]
    assert keval.json("replay", named[0]["id"])["case"] == named[0]["case"]
    keval("run", {"name": "a", "jobs": [job]})
    assert "255" in keval.refusal("submit", job, "--name", "n" * 256)

    other = start_daemon()
    other.ok("POST", "/v1/import", daemon.get("/v1/export"))
    cases = {case["name"]: case["case"] for case in other.items("/v1/cases")}
    assert cases == {each["spec"].get("name"): each["case"] for each in named}
    assert re.search(r"^passing +neg +float32 +b ", keval("history", "cases").stdout, re.MULTILINE)
