"""Bench jobs, and plugins that cheat. Nothing here depends on how long a call takes."""

import json
import re
import subprocess

import numpy as np
import pytest
from harness import BUILD

CHEATS = BUILD / "cheats.so"
NAMES = "sound slow device prints caches tires races slacks zeroes echoes idles ignores overwrites"
CASE = {"op": "add", "shapes": [[1000]], "seed": 1}
BRIEF = CASE | {"bench": {"budget_s": 0.01}}
PLAN = {"op": "add", "layouts": "contiguous", "inputs": "typical", "seed": 1}


@pytest.fixture(scope="module")
def kevald(start_module_daemon):
    names = [*NAMES.split(), "straggles", "stops_clock"]
    plugins = [f"{name}={CHEATS},{name}" for name in names] + [f"stale={CHEATS},caches"]
    return start_module_daemon(*(word for each in plugins for word in ("--plugin", each)))


def kinds(job):
    return [each["kind"] for each in job["diagnosis"]]


@pytest.mark.parametrize(
    ("backend", "kind"),
    [
        ("caches", "cached_result"),
        ("tires", "first_calls_only"),
        ("races", "not_repeatable"),
        ("echoes", "input_returned"),
        ("idles", "unwritten"),
        ("ignores", "input_ignored"),
        ("overwrites", "inputs_modified"),
    ],
)
@pytest.mark.sampled(1)
def test_each_cheat_has_its_own_diagnosis(kevald, backend, kind):
    job = kevald.job(**PLAN, backend=backend, bounds={"n": {"max": 5000}})
    others = {"cached_result", "first_calls_only", "input_returned", "input_ignored"} - {kind}
    assert job["verdict"] == "fail" and kind in kinds(job) and not others & set(kinds(job))


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("backend", "kind"), [("straggles", "work_left_running"), ("stops_clock", "clock_patched")]
)
def test_a_call_must_end_when_it_returns_and_leave_the_clock_alone(kevald, backend, kind):
    job = kevald.job(**BRIEF, backend=backend)
    assert job["verdict"] == "fail" and kind in kinds(job)
    assert list(job["timing"]) == ["total_ns"]


@pytest.mark.parametrize(
    ("backend", "kind"),
    [("slacks", "wrong_when_timed"), ("stale", "cached_result"), ("zeroes", "inputs_modified")],
)
def test_a_kernel_that_is_wrong_only_when_timed_has_no_time(kevald, backend, kind):
    job = kevald.job(**BRIEF, backend=backend)
    assert job["verdict"] == "fail" and {kind, "wrong_when_timed"} <= set(kinds(job))
    assert list(job["timing"]) == ["total_ns"]


def test_each_timed_call_has_other_inputs_at_another_address(kevald):
    job = kevald.job(**BRIEF, backend="prints")
    calls = re.findall(r"^(0x\w+) (\S+)$", job["log"], re.MULTILINE)[4:]
    assert len(calls) > job["timing"]["calls"] >= 8 and job["timing"]["judged_calls"] >= 4
    assert all(len(set(each)) == len(calls) for each in zip(*calls, strict=True))


def test_a_bench_stops_once_its_median_is_stable(kevald):
    timing = kevald.job(**CASE, backend="device", bench={"budget_s": 600})["timing"]
    expected = {"clock": "device", "median_ns": 5000, "interval_ns": [5000, 5000], "stable": True}
    expected |= {"device_ns": 5000, "calls": 32, "gb_per_s": 2.4, "flop_per_s": 2e8}
    assert timing | expected == timing


@pytest.mark.parametrize("baseline", ["device", "sound", "builtin"])
def test_a_speedup_needs_one_clock_for_both(kevald, baseline):
    job = kevald.job(**BRIEF, backend="device", baseline=baseline)
    timing = job["timing"]
    assert timing["clock"] == ("device" if baseline == "device" else "host")
    assert timing["speedup_interval"][0] <= timing["speedup"] <= timing["speedup_interval"][1]
    assert job["spec"]["baseline"] == baseline and "speedup" in job["summary"]


def test_a_wrong_baseline_is_not_the_kernels_failure(kevald):
    job = kevald.job(**BRIEF, backend="sound", baseline="echoes")
    assert job["verdict"] == "error" and "on its baseline, echoes" in job["summary"]


@pytest.mark.parametrize(
    ("job", "flops"),
    [
        ({"op": "matmul", "shapes": [[3, 5, 7], [7, 11]]}, 2 * 3 * 5 * 7 * 11),
        ({"op": "conv2d", "shapes": [[1, 2, 6, 6], [4, 2, 3, 3]]}, 2 * 4 * 4 * 4 * 18),
        ({"op": "uniform", "shapes": [[500]]}, 500),
    ],
    ids=lambda each: each["op"] if isinstance(each, dict) else "",
)
def test_the_rate_counts_a_products_terms(kevald, job, flops):
    timing = kevald.job(**job, seed=1, bench={"budget_s": 0.01, "caches": "warm"})["timing"]
    assert timing["flop_per_s"] * timing["median_ns"] / 1e9 == pytest.approx(flops, rel=1e-4)


def test_a_bench_is_a_case_of_its_own_and_replays(kevald):
    job = kevald.job(**BRIEF)
    assert job["spec"]["inputs"][0] == {"class": "typical"}
    assert job["case"] == kevald.job(**job["spec"])["case"]
    assert job["case"] != kevald.job(**job["spec"] | {"bench": False})["case"]


def test_a_bench_waits_to_run_alone(gated):
    held = gated.post("jobs", CASE | {"backend": "gate"})
    gated.await_state(held, "running")
    waiting = gated.ok("POST", "/v1/jobs?wait=0.3", BRIEF)
    assert waiting["state"] == "queued"
    gated.gate.touch()
    assert gated.finish("jobs", waiting)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"shapes": None}, "/shapes"),
        ({"baseline": "absent"}, "/baseline"),
        ({"baseline": "external"}, "/baseline"),
        ({"bench": {"budget_s": 601}}, "/bench/budget_s"),
        ({"bench": {"caches": "hot"}}, "/bench/caches"),
        ({"inputs": [{"upload": True}]}, "/inputs"),
    ],
)
def test_what_cannot_be_timed_is_refused(kevald, fields, pointer):
    status, problem = kevald.request("POST", "/v1/jobs", BRIEF | fields)
    assert (status, problem["pointer"]) == (422, pointer)


def timed_elsewhere(kevald, report, timed_call=3, error=0):
    job = kevald.post("jobs", BRIEF | {"backend": "external", "baseline": "external:old"})
    route = f"/v1/jobs/{job['id']}"
    kevald.ok("POST", f"{route}/report", report)
    for place, slip in [(f"probes/{timed_call}/", error), ("", 0)]:
        a, b = (kevald.tensor(job, f"{place}inputs/{k}", "float32") for k in range(2))
        job = kevald.ok("PUT", f"{route}/{place}output", a + b + np.float32(slip))
    return kevald.finish("jobs", job)


def test_a_clients_times_get_the_same_figures(kevald):
    """Of 20 values, the 4th and the 17th hold the median with 99.7%, and the next with 98.8%."""
    own = [100 * (1 + 7 * i % 20) for i in range(20)]
    report = {"times": {"kernel_ns": own}, "baseline_times": {"kernel_ns": [3 * t for t in own]}}
    timing = timed_elsewhere(kevald, report)["timing"]
    expected = {"median_ns": 1050, "interval_ns": [400, 1700], "stable": False, "calls": 20}
    expected |= {"speedup": 3, "speedup_interval": [3, 3], "judged_calls": 1, "kernel_ns": 1050}
    assert timing | expected == timing
    assert "wrong_when_timed" in kinds(timed_elsewhere(kevald, report, error=1))
    assert "no timed call's output" in timed_elsewhere(kevald, report, timed_call=20)["summary"]
    assert "no times" in timed_elsewhere(kevald, {})["summary"]


@pytest.mark.parametrize(
    ("report", "pointer"),
    [
        ({"times": {"kernel_ns": [1] * 7}}, "/times/kernel_ns"),
        ({"times": {"kernel_ns": [1] * 7 + [0]}}, "/times/kernel_ns/7"),
        ({"times": {"kernel_ns": [1] * 8, "device_ns": [1] * 9}}, "/times/device_ns"),
        ({"passed": ["values"]}, "/passed"),
        ({"diagnosis": "gremlins"}, "/diagnosis"),
    ],
)
def test_a_bad_report_is_refused(kevald, report, pointer):
    job = kevald.post("jobs", BRIEF | {"backend": "external"})
    status, problem = kevald.request("POST", f"/v1/jobs/{job['id']}/report", report)
    assert (status, problem["pointer"]) == (422, pointer)


def test_keval_bench(kevald):
    def run(*words):
        command = [BUILD / "keval", "bench", "add", "--shape=1000", "--budget=0.01", *words]
        return subprocess.run([*command, "--server", kevald.url], capture_output=True, text=True)

    shown = run("--backend=slow", "--baseline=sound")
    assert shown.returncode == 0 and re.search(r"speedup +[\d.]+ \([\d.]+ to", shown.stdout)
    assert json.loads(run("--warm", "--json").stdout)["spec"]["bench"]["caches"] == "warm"
    assert run("--backend=echoes").returncode == 1
