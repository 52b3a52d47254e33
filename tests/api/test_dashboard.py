"""The dashboard in headless Chromium, against real daemons. Any script error or breach of the
Content-Security-Policy fails the test in which it happens."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import Keval, mutant, user_environment
from exports import export_of
from harness import BUILD, SMALL, pack
from nights import Nights, case_of
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.release_only

HOSTILE = "<img src=x onerror=alert(1)>'\"; $(touch pwned) `touch pwned` \\ &amp; #?/% \u202eé"
SUITE = {
    "name": "nightly",
    "backend": "mine",
    "seed": 1,
    "jobs": [
        {"op": "remainder", "dtype": ["float32", "float16"], "shapes": [[1003]]},
        {"op": "exp", "dtype": "float32", "shapes": [[1024]]},
    ],
}


def plugin(name, kernel):
    return f"--plugin={name}={BUILD}/elementwise.so,{kernel}"


@pytest.fixture(scope="module")
def farm(start_module_daemon):
    """Two nights, between which the backend "mine" lost its tail loop, and a lone shard."""
    daemon = start_module_daemon("--target=board", plugin("mine", "overlapping_tail"))
    daemon.run(**SUITE)
    daemon.flags = ["--target=board", plugin("mine", "no_tail_loop")]
    daemon.restart()
    run = daemon.run(**SUITE)
    daemon.run(name="sharded", run_key="k", shard="1/3", jobs=SUITE["jobs"])
    [job] = daemon.items(f"/v1/jobs?run={run['id']}&op=remainder&dtype=float32")
    return SimpleNamespace(daemon=daemon, run=run, job=job)


@pytest.fixture(scope="module")
def scratch(start_module_daemon):
    """For tests that add jobs."""
    quirks = ("whole_tiles", "forgets_last_output")
    flags = [f"--plugin={quirk}={BUILD}/signatures.so,{quirk}" for quirk in quirks]
    return start_module_daemon(plugin("tailless", "no_tail_loop"), *flags)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    assert executable, "the dashboard's tests need chromium on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    faults = []

    def hear(message):
        # Some tests ask for a refusal by the API, or stop the daemon. The browser logs both.
        asked_for = "/v1/" in message.location["url"] or "CONNECTION_REFUSED" in message.text
        if message.type == "error" and not asked_for:
            faults.append(message.text)

    with browser.new_context() as context:
        made = context.new_page()
        made.on("pageerror", lambda error: faults.append(error))
        made.on("console", hear)
        yield made
    assert not faults


def visit(page, daemon, view, title):
    page.goto(f"{daemon.url}/#/{view}")
    arrive(page, title)


def arrive(page, title):
    expect(page.locator("main[aria-busy=false] h1")).to_have_text(title)


def card(page, title):
    return page.get_by_role("region", name=title).first


def click(page, role, name):
    page.get_by_role(role, name=name).first.click()


def shown_job(page, daemon):
    page.wait_for_url(re.compile("#/jobs/"))
    return daemon.finish("jobs", daemon.get(f"/v1/jobs/{page.url.rsplit('/', 1)[1]}"))


def replay(page, folder, **env):
    """Runs the page's curl line in a shell, and gives the job that it makes."""
    line = card(page, "Replay").locator("pre").text_content()
    reply = subprocess.run(
        ["sh", "-c", line], cwd=folder, env=os.environ | env, capture_output=True, check=True
    )
    return json.loads(reply.stdout)


def test_the_first_screen_says_what_is_broken_and_what_changed(page, farm):
    visit(page, farm.daemon, "", "Overview")
    expect(card(page, "Regressions").get_by_role("listitem")).to_have_count(2)
    expect(card(page, "Regressions")).to_contain_text(farm.job["summary"])
    expect(card(page, "Changed since")).to_contain_text("2 regressed")
    expect(card(page, "Incomplete runs")).to_contain_text("1 of 3 shards")
    expect(card(page, "Recent runs")).to_contain_text("2 of 3 missing: 0, 2")
    expect(card(page, "Pass rate").locator("circle")).not_to_have_count(0)

    page.get_by_label("backend").select_option("builtin")
    expect(page.locator(".notice")).to_contain_text("some results are missing")
    assert page.url.endswith("#/?backend=builtin")


@pytest.fixture
def boards(daemon, scratch):
    """On the board with driver 2, exp regressed with c4. Another board went silent."""
    nights = Nights(daemon, scratch)
    nights.push(2, "dead", "PP", labels={"driver": "1"})
    for night, letters in ((3, "PP"), (4, "FP"), (5, "FP")):
        nights.push(night, "bad", letters, labels={"driver": "2"})
        nights.push(night, "good", "PP", labels={"driver": "1"})
    return daemon


def test_the_morning_names_the_build_the_board_and_the_silent(page, boards):
    visit(page, boards, "", "Overview")
    for text in (r"last good c3 .*first bad c4", "npu: bad", "follows driver 2"):
        expect(card(page, "Regressions")).to_contain_text(re.compile(text))
    matrix = card(page, "Failing cases by board")
    for cell in ("bad: failing", "dead: outdated", "good: passing"):
        expect(matrix.get_by_role("link", name=f"exp float32 on {cell}")).to_be_visible()
    expect(matrix.get_by_role("columnheader", name="dead")).to_contain_text("?")
    expect(card(page, "Silent boards").get_by_role("listitem")).to_contain_text(["dead"])
    matrix.get_by_role("link", name="bad", exact=True).click()
    arrive(page, "Cases")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("exp float32.*bad.*c4")])
    for view in ("Runs", "Jobs"):
        click(page, "link", view)
        arrive(page, view)
        expect(page.locator("tbody tr").first).to_contain_text(re.compile("good.*c5"))


def test_waiving_and_retiring_clear_the_morning(page, boards):
    visit(page, boards, f"cases/{case_of('exp')}", "exp float32")
    expect(card(page, "Where it fails").locator("code")).to_have_text(["c3", "c4"])
    click(page, "link", "Waive here")
    page.get_by_label("Reason").fill(HOSTILE)
    page.get_by_label("Link").fill("javascript:alert(1)")
    page.get_by_label("Labels").fill("driver = 2")
    page.get_by_label("Expires").fill("3d")
    click(page, "button", "Waive")
    expect(page.get_by_label("Link")).to_be_focused()
    page.get_by_label("Link").fill("https://bugs.example/1")
    click(page, "button", "Waive")
    expect(card(page, "Waived failures")).to_contain_text(HOSTILE)
    (waiver,) = boards.items("/v1/waivers")
    assert (waiver["host"], waiver["labels"], waiver["cases"]) == ("bad", {"driver": "2"}, 1)

    click(page, "link", "Overview")
    expect(page.locator(".notice")).to_contain_text("some results are missing")
    card(page, "Waivers about to expire").get_by_role("button", name="Add 30 days").click()
    expect(card(page, "Waivers about to expire")).to_have_count(0)
    card(page, "Silent boards").get_by_role("link", name="Retire").click()
    page.get_by_label("Reason").fill("scrapped")
    page.keyboard.press("Enter")
    expect(card(page, "Retired cases and hosts")).to_contain_text("scrapped")
    click(page, "link", "Overview")
    expect(page.locator(".notice")).to_contain_text("Nothing is broken")
    click(page, "link", "Boards")
    expect(page.get_by_role("row", name="dead")).to_contain_text("retired")

    click(page, "link", "Waivers")
    page.on("dialog", lambda dialog: dialog.accept())
    card(page, "Waived failures").get_by_role("button", name="Withdraw").click()
    expect(card(page, "Waived failures")).to_contain_text("Nothing is waived")
    visit(page, boards, f"cases/{case_of('exp')}", "exp float32")
    click(page, "link", "Retire")
    page.get_by_label("Reason").fill("left the suite")
    page.keyboard.press("Enter")
    arrive(page, "Waivers")
    visit(page, boards, f"cases/{case_of('exp')}", "exp float32")
    expect(page.locator(".heading .badge")).to_contain_text("retired")


def test_a_pushed_job_offers_only_what_works(page, daemon, scratch, tmp_path):
    def run_line():
        line = card(page, "Replay").locator("pre").text_content() + " --json"
        done = subprocess.run(["sh", "-c", line], env=user_environment(), capture_output=True)
        return json.loads(done.stdout)

    def open_replay(where, job):
        visit(page, where, f"jobs/{job['id']}", "neg float32")
        expect(page.locator("main")).to_contain_text(job["id"])
        expect(card(page, "Replay").get_by_role("button", name="Run again")).to_have_count(0)

    keval = Keval(tmp_path, daemon.url)
    spec = {"op": "neg", "dtype": "float32", "shapes": [[1003]]}
    keval.write("suite.json", {"jobs": [spec]})
    keval("run", "suite.json", "--plugin", mutant("no_tail_loop"), "--push", daemon.url, status=1)
    (job,) = daemon.items("/v1/jobs")
    open_replay(daemon, job)
    expect(card(page, "Replay").locator("pre")).to_have_count(0)
    card(page, "Replay").get_by_label("Plugin's file").fill(mutant("no_tail_loop"))
    assert run_line()["summary"] == job["summary"]

    job = scratch.post("jobs", spec | {"inputs": [{"upload": True}]})
    scratch.ok("PUT", f"/v1/jobs/{job['id']}/inputs/0", np.ones(1003, "f4"))
    job = scratch.finish("jobs", job)
    open_replay(scratch, job)
    assert run_line()["stats"] == job["stats"]
    daemon.ok("POST", "/v1/import", export_of(jobs=[job]))
    open_replay(daemon, job)
    expect(card(page, "Replay")).to_contain_text("tensors that this daemon doesn't have")

    job = daemon.judge(np.zeros(1003, "f4"), **spec)
    open_replay(daemon, job)
    command = card(page, "Replay").get_by_label("Command that runs")
    command.fill("cp {dir}/input0.bin {dir}/output.bin")
    assert run_line()["case"] == job["case"]


def test_the_keyboard_leads_from_the_grid_to_a_cases_history(page, farm):
    visit(page, farm.daemon, "ops", "Ops")
    grid = page.get_by_role("table", name="mine on board")
    expect(grid.get_by_role("link", name="remainder float16: 1 failing")).to_have_text("✕")
    expect(grid.get_by_role("link", name="exp float32: 1 passing")).to_have_text("✓")
    page.locator("summary", has_text="mine on board").focus()
    for key in ("Tab", "ArrowDown", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    arrive(page, "remainder float16")
    expect(page.locator("h1")).to_be_focused()
    expect(card(page, "Verdicts").get_by_role("link")).to_have_text(["✓", "✕"])
    for title in ("Error against its limit", "Kernel time"):
        expect(card(page, title).locator("svg a title")).to_contain_text([": pass", ": fail"])
    failure = card(page, "Error against its limit").locator("svg a title").last
    expect(failure).to_contain_text("fail, inf")


def test_a_run_shows_its_failures_changes_and_shards(page, farm):
    visit(page, farm.daemon, f"runs/{farm.run['id']}", "nightly")
    expect(card(page, "Failures by cause")).to_contain_text("tail unwritten")
    expect(card(page, "Changes").get_by_role("row", name="regressed")).to_have_count(2)
    with page.expect_download() as download:
        click(page, "button", "Download JUnit")
    assert download.value.path().read_bytes() == farm.daemon.get(f"/v1/runs/{farm.run['id']}/junit")

    visit(page, farm.daemon, "runs?state=incomplete", "Runs")
    click(page, "link", "sharded")
    expect(card(page, "Shards")).to_contain_text("Not reported: 0, 2")


def test_a_job_shows_its_evidence(page, farm):
    job = farm.job
    visit(page, farm.daemon, f"jobs/{job['id']}", "remainder float32")
    expect(page.locator(".notice")).to_have_text(job["summary"])
    expect(card(page, "Diagnosis")).to_contain_text(job["diagnosis"][0]["detail"])
    indices = [str(element["index"]) for element in job["worst"]]
    expect(card(page, "Worst elements").locator("td:first-child")).to_have_text(indices)
    bins = job["stats"]["ulp_histogram"]
    expect(card(page, "Error in ULPs").locator("rect")).to_have_count(len(bins))
    bars = card(page, "Where the errors lie").locator("rect")
    drawn = bars.evaluate_all("bars => bars.map(bar => bar.getBBox().height > 0)")
    assert drawn == [count > 0 for count in job["stats"]["mismatch_map"]]


def test_a_sampler_shows_its_cdf_and_p_values(page, scratch):
    job = scratch.job(op="exponential", shapes=[[20000]], seed=1)
    visit(page, scratch, f"jobs/{job['id']}", "exponential float32")
    curves = card(page, "Distribution").locator("polyline")
    lengths = curves.evaluate_all("curves => curves.map(curve => curve.points.length)")
    assert lengths == [len(job["stats"]["cdf"])] * 2
    shown = page.get_by_role("row", name="Kolmogorov").get_by_role("cell").nth(1).text_content()
    assert float(shown) == pytest.approx(job["stats"]["ks"]["p_value"], rel=0.01)


def test_a_plans_failure_replays_alone(page, scratch):
    job = scratch.job(op="neg", dtype="int8", backend="tailless", seed=1)
    visit(page, scratch, f"jobs/{job['id']}", "neg int8")
    failures = card(page, "Failing cases").locator("details")
    expect(failures).to_have_count(len(job["failures"]))
    failures.last.locator("summary").click()
    failures.last.get_by_role("button", name="Run again").click()
    expect(page).not_to_have_url(re.compile(job["id"]))
    again = shown_job(page, scratch)
    assert (again["verdict"], again["spec"]) == ("fail", job["failures"][-1]["spec"])


def test_a_job_shows_each_output_and_its_smallest_case(page, scratch):
    job = scratch.job(op="max", shape=[6, 64], backend="forgets_last_output", seed=1)
    visit(page, scratch, f"jobs/{job['id']}", "max float32")
    wrong = card(page, "Outputs").locator("td:nth-child(2)")
    expect(wrong).to_contain_text(["0 of 6", "6 of 6"])
    expect(card(page, "Worst elements of indices")).to_be_visible()
    card(page, "Smallest failing case").get_by_role("button", name="Run again").click()
    expect(page).not_to_have_url(re.compile(job["id"]))
    assert shown_job(page, scratch)["summary"] == job["smallest"]["summary"]


def test_a_definition_shows_its_steps_and_where_the_error_lies(page, scratch):
    steps = [f"t = x * 3  # {HOSTILE}", "y = t + w"]
    inputs = [{"name": "x", "shape": "m n"}, {"name": "w", "shape": "n"}]
    spec = {"op": "custom:shift", "shapes": [[4, 32], [32]], "inputs": "typical", "seed": 1}
    spec["definition"] = {"inputs": inputs, "steps": steps, "outputs": ["y"]}
    waiting = scratch.post("jobs", spec)
    x, w = (scratch.tensor(waiting, f"inputs/{k}", "float32") for k in (0, 1))
    scaled = x.reshape(4, 32) * 3
    job = scratch.judge(scaled, **spec)
    visit(page, scratch, f"jobs/{job['id']}", "custom:shift float32")
    assert card(page, "Definition").locator("li code").all_text_contents() == steps
    expect(card(page, "Definition").locator("li.bad code")).to_have_text("y = t + w")
    expect(card(page, "Replay")).to_contain_text("Name the kernel")

    job = scratch.judge(scaled + w * (np.arange(32) < 24), **spec)
    page.goto("about:blank")
    visit(page, scratch, f"jobs/{job['id']}", "custom:shift float32")
    wrong = card(page, "Map of the error").locator("rect.bad")
    expect(wrong).to_have_count(4 * 4)
    expect(wrong.first).to_have_text("m = 0, n from 24: 100 spreads")
    expect(card(page, "Errors taken together")).to_contain_text("RMS")


def test_low_coverage_is_loud_and_leads_to_a_full_plan(page, scratch):
    job = scratch.job(op="sum", params={"axis": -1}, backend="whole_tiles", seed=1)
    visit(page, scratch, f"jobs/{job['id']}", "sum float32")
    expect(page.locator(".notice.good")).to_have_count(0)
    warning = card(page, "Low coverage")
    expect(warning).to_contain_text('"multiple_of":128')
    warning.get_by_role("button", name="Run again").click()
    expect(page).not_to_have_url(re.compile(job["id"]))
    full = shown_job(page, scratch)
    expect(card(page, "Left untried").locator("li")).to_have_text(full["untried"])
    expect(page.locator(".notice.good")).to_have_text(full["summary"])


def test_every_label_filters(page, daemon):
    for a, b, c in "111", "112", "121", "211":
        daemon.job(**SMALL, labels={"a": a, "b": b, "c": c})
    rows = page.locator("tbody tr")
    visit(page, daemon, "jobs?label=a:1&label=b:1", "Jobs")
    expect(rows).to_have_count(2)
    page.get_by_label("label-3").fill("c:2")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    page.get_by_label("label", exact=True).fill("")
    page.keyboard.press("Enter")
    expect(page.get_by_label("label", exact=True)).to_have_value("b:1")
    assert page.url.endswith("#/jobs?label=b%3A1&label=c%3A2")


def test_filters_and_pages_live_in_the_address(page, daemon):
    daemon.run(jobs=[SMALL | {"shapes": [[n]]} for n in range(1, 53)])
    daemon.job(**SMALL | {"op": "add"})
    rows = page.locator("tbody tr")
    visit(page, daemon, "jobs", "Jobs")
    page.get_by_label("op", exact=True).fill("remaindr")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "remainder"')
    expect(page.get_by_label("op", exact=True)).to_be_focused()
    page.get_by_label("op", exact=True).fill(" remainder ")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(50)
    click(page, "link", "Older")
    expect(rows).to_have_count(2)
    page.reload()
    expect(rows).to_have_count(2)
    page.get_by_label("verdict").select_option("fail")
    expect(page.locator("main")).to_contain_text("No jobs match")
    assert page.url.endswith("#/jobs?verdict=fail&op=remainder")


def test_the_form_points_at_a_mistake_and_then_submits(page, scratch):
    visit(page, scratch, "submit", "Submit a job")
    page.get_by_label("Op", exact=True).select_option("leaky_relu")
    page.get_by_label("Dtype").select_option("bfloat16")
    page.get_by_label("negative_slope").fill("steep")
    page.get_by_label("Shapes").fill("20 x 32")
    page.get_by_label("Tolerance").fill('{"ulp": 2}')
    page.get_by_label("Seed").fill(str(2**64 - 1))
    page.get_by_label("Labels").fill("commit = ab12\n\nurl: http://a/?b=c\n")
    click(page, "button", "Judge it")
    expect(page.get_by_role("alert")).to_contain_text("negative_slope")
    expect(page.get_by_label("negative_slope")).to_be_focused()
    page.get_by_label("negative_slope").fill("0.25")
    page.keyboard.press("Enter")
    job = shown_job(page, scratch)
    expect(page.locator(".notice")).to_have_text(job["summary"])
    typed = {
        "dtype": "bfloat16",
        "shapes": [[20, 32]],
        "seed": str(2**64 - 1),
        "params": {"negative_slope": 0.25},
        "labels": {"commit": "ab12", "url": "http://a/?b=c"},
    }
    assert {name: job["spec"][name] for name in typed} == typed
    assert job["limits"]["ulp"] == 2
    page.go_back()
    expect(page.get_by_label("negative_slope")).to_have_value("0.25")


def test_a_nan_is_a_jobs_largest_error_though_others_are_wrong_too(page, scratch):
    output = pack("float32", [float("nan"), 2])
    job = scratch.judge(output, op="exp", shapes=[[2]], inputs=[{"values": [0]}])
    visit(page, scratch, f"jobs/{job['id']}", "exp float32")
    expect(page.locator("main")).to_contain_text(re.compile(r"Largest error\s*inf.*÷ limit\s*inf"))


def test_the_form_runs_a_casts_plan(page, scratch):
    visit(page, scratch, "submit?op=cast&dtype=int8", "Submit a job")
    page.get_by_label("Output dtype").select_option("float16")
    click(page, "button", "Judge it")
    assert shown_job(page, scratch)["probes"]["pass"] > 0
    expect(page.locator(".heading")).to_contain_text("standard plan to float16")


def test_shapes_are_read_as_people_type_them_or_refused(page, scratch):
    pair = [["2", "4"], ["4"]]
    readings = {text: pair for text in ("2x4; 4", "2,4;4;", "[[2,4],[4]]", "(2, 4) (4,)")}
    readings |= {"[]": [[]], "0X3": [["0", "3"]]}
    readings |= dict.fromkeys(("2x4 4", "2x4, 4", "1,024", "[2,4] 4", "[2,4", "-1"), "/shapes")
    visit(page, scratch, "submit", "Submit a job")
    read = """shapes => import("./spec.js")
        .then(({ specFrom }) => specFrom({ shapes }).shapes).catch((error) => error.pointer)"""
    assert {text: page.evaluate(read, text) for text in readings} == readings


def test_an_unfinished_job_or_run_is_followed_to_its_end(page, scratch):
    spec = {"op": "neg", "shapes": [[1]], "inputs": [{"values": [1]}], "backend": "external"}
    run = scratch.post("runs", {"name": "live", "open": True, "jobs": []})
    job = scratch.post("jobs", spec | {"run": run["id"]})
    visit(page, scratch, f"jobs/{job['id']}", "neg float32")
    expect(card(page, "In progress")).to_contain_text("Waiting for a client")
    scratch.ok("PUT", f"/v1/jobs/{job['id']}/output", np.float32([-1]))
    expect(page.locator(".heading .badge")).to_have_text("✓pass")

    click(page, "link", "Its run")
    expect(card(page, "In progress")).to_contain_text("1 of 1 job")
    scratch.post("jobs", spec | {"run": run["id"]})
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    click(page, "button", "Cancel")
    expect(page.locator(".heading .badge")).to_contain_text("cancelled")


def test_hostile_text_stays_text_in_every_view(page, start_daemon):
    daemon = start_daemon("--target", HOSTILE, "--host-name", HOSTILE)
    labels = {HOSTILE: HOSTILE, "__proto__": "kept"}
    run = daemon.post("runs", {"name": HOSTILE, "labels": labels, "open": True, "jobs": []})
    job = daemon.post("jobs", SMALL | {"backend": "external", "run": run["id"]})
    daemon.ok("POST", f"/v1/jobs/{job['id']}/report", {"verdict": "fail", "message": HOSTILE})
    daemon.ok("POST", f"/v1/runs/{run['id']}/close")
    for view, title in {
        "": "Overview",
        "cases": "Cases",
        f"cases/{job['case']}": "remainder float32",
        "ops": "Ops",
        "targets": "Boards",
        "runs": "Runs",
        f"runs/{run['id']}": HOSTILE,
        "jobs": "Jobs",
        f"jobs/{job['id']}": "remainder float32",
    }.items():
        visit(page, daemon, view, title)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main img")).to_have_count(0)
    expect(page.locator(".chip", has_text="__proto__")).to_contain_text("kept")
    click(page, "link", "History of this case")
    expect(card(page, "Verdicts").get_by_role("link")).to_have_text(["✕"])


def test_a_jobs_name_is_shown_as_text(page, daemon):
    job = daemon.job(**SMALL, name=HOSTILE)
    named = f"remainder float32 · {HOSTILE}"
    for view, title in {
        "cases": "Cases",
        f"cases/{job['case']}": named,
        "jobs": "Jobs",
        f"jobs/{job['id']}": named,
    }.items():
        visit(page, daemon, view, title)
        expect(page.locator("main")).to_contain_text(named)
        expect(page.locator("main img")).to_have_count(0)


def test_a_plugins_log_stays_text(page, scratch):
    job = scratch.job(**SMALL) | {"id": "01900000-0000-7000-8000-000000000000", "log": HOSTILE}
    lines = [{"format": "kevald-export", "version": 1}, {"job": job}, {"count": 1}]
    scratch.ok("POST", "/v1/import", "".join(json.dumps(line) + "\n" for line in lines))
    visit(page, scratch, f"jobs/{job['id']}", "remainder float32")
    assert card(page, "Plugin log").locator("pre").text_content() == HOSTILE


def test_the_curl_line_replays_the_very_job(page, scratch, tmp_path):
    values = [-0.0, 1e20, 2.0**60, 5e-324, "nan"]
    job = scratch.job(
        op="neg",
        dtype="float64",
        shapes=[[5]],
        inputs=[{"values": values}],
        seed=str(2**64 - 1),
        labels={"note": HOSTILE + "\n!!\x7f😀"},
    )
    visit(page, scratch, f"jobs/{job['id']}", "neg float64")
    again = replay(page, tmp_path)
    assert json.dumps(again["spec"]) == json.dumps(job["spec"])
    assert again["case"] == job["case"]
    assert not list(tmp_path.iterdir())


def test_a_token_is_asked_for_used_and_forgotten(page, start_daemon, tmp_path):
    read, write = "r" * 24, "w" * 24
    (tmp_path / "tokens").write_text(f"read {read}\nwrite {write}\n")
    daemon = start_daemon("--token-file", tmp_path / "tokens")

    def enter(token):
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")

    visit(page, daemon, "submit?op=abs&shapes=8", "This daemon needs a token")
    enter("wrong")
    expect(page.get_by_role("alert")).to_contain_text("isn't one of this daemon's")
    enter(f" {read} ")
    click(page, "button", "Judge it")
    expect(page.get_by_role("alert")).to_contain_text("needs a write token")
    enter(write)
    arrive(page, "abs float32")
    page.reload()
    assert replay(page, tmp_path, KEVAL_TOKEN=write)["verdict"] == "pass"
    assert write not in page.content() + page.url
    assert page.evaluate("localStorage.length") == 0

    click(page, "link", "Token")
    click(page, "button", "Forget it")
    visit(page, daemon, "", "This daemon needs a token")


def test_empty_and_error_states_say_what_to_do(page, daemon):
    visit(page, daemon, "", "Overview")
    expect(card(page, "No results yet")).to_contain_text(f"curl '{daemon.url}/v1/jobs'")
    visit(page, daemon, "jobs/01900000-0000-7000-8000-000000000000", "Not found")
    visit(page, daemon, "cases/0123456789abcdef", "Unknown case")
    visit(page, daemon, "constructor", "Not found")
    daemon.kill()
    click(page, "link", "Runs")
    expect(page.get_by_role("alert")).to_contain_text("doesn't answer")
    daemon.start(same_port=True)
    click(page, "button", "Retry")
    expect(page.locator("main")).to_contain_text("No runs yet")


def test_every_view_fits_a_phone_in_the_dark(page, farm):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for view, title in {
        "": "Overview",
        "cases": "Cases",
        f"cases/{farm.job['case']}?backend=mine": "remainder float32",
        f"runs/{farm.run['id']}": "nightly",
        f"jobs/{farm.job['id']}": "remainder float32",
        "submit": "Submit a job",
        "targets": "Boards",
        "waivers": "Waivers",
        "waive": "Waive failures",
    }.items():
        visit(page, farm.daemon, view, title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


def test_a_slowdown_is_plotted_and_accepted(page, daemon, scratch):
    nights = Nights(daemon, scratch, last=14)
    nights.time(range(10), [100, 20], target=HOSTILE)
    nights.time(range(10, 14), [135, 60], target=HOSTILE)
    visit(page, daemon, "", "Overview")
    worst = card(page, "Slowdowns").locator(".slowdown").first
    expect(worst).to_contain_text(re.compile("200% slower.*log.*20 µs → 60 µs.*first slow.*c10"))
    expect(worst).to_contain_text(HOSTILE)
    expect(worst.locator("circle, .sign")).to_have_count(14)
    worst.get_by_role("link", name="Accept").click()
    arrive(page, "Accept a slowdown")
    page.get_by_label("Reason").fill("more exact")
    click(page, "button", "Accept")
    expect(card(page, "Accepted slowdowns")).to_contain_text("more exact")
    visit(page, daemon, "slowdowns", "Slowdowns")
    expect(page.locator(".slowdown")).to_contain_text(["exp"])
    expect(page.locator(".slowdown")).to_have_count(1)
