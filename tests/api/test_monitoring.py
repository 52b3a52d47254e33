"""The metrics of a farm, and the alert rules, notifications and Grafana dashboard built on them."""

import json
import queue
import re
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import PATIENCE_S, ROOT
from nights import Nights

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool"),
]

EXAMPLES = ROOT / "deploy/prometheus"
RULES = EXAMPLES / "alerts.yml"

# A value for each minute. The rules are judged at 100 hours, which is minute 6000.
SERIES = {
    'keval_cases{status="failing",target="waived"}': "0x5900 3x100",
    'keval_unwaived_cases{status="failing",target="waived"}': "0x6000",
    'keval_unwaived_cases{status="failing",target="worse"}': "1x5400 3x600",
    'keval_unwaived_cases{status="failing",target="same"}': "2x6000",
    'keval_unwaived_cases{status="failing",target="flickers"}': "2x4500 0x120 2x1380",
    'keval_unwaived_cases{status="flaky",target="same"}': "1x6000",
    'keval_regressions{target="worse",first_bad="c9"}': "_x5400 2x600",
    'keval_regressions{target="same",first_bad="c1"}': "2x6000",
    'keval_regressions{target="flickers",first_bad="c1"}': "2x4500 stale _x120 2x1380",
    'keval_target_last_report_timestamp_seconds{target="silent"}': "0x6000",
    'keval_target_last_report_timestamp_seconds{target="same"}': "0+60x6000",
    'keval_host_last_report_timestamp_seconds{target="silent",host="all"}': "0x6000",
    'keval_host_last_report_timestamp_seconds{target="same",host="dead"}': "0x6000",
    'keval_host_last_verdict_timestamp_seconds{target="same",host="dead"}': "0x6000",
    'keval_host_last_report_timestamp_seconds{target="same",host="erring"}': "0+60x6000",
    'keval_host_last_verdict_timestamp_seconds{target="same",host="erring"}': "0x6000",
    'keval_host_last_report_timestamp_seconds{target="same",host="well"}': "0+60x6000",
    'keval_host_last_verdict_timestamp_seconds{target="same",host="well"}': "0+60x6000",
    'keval_slowdowns{target="worse",first_slow="c9"}': "_x5400 2x600",
    'keval_slowdowns{target="same",first_slow="c1"}': "2x4500 stale",
    'keval_waiver_expiry_timestamp_seconds{waiver="soon"}': "400000x6000",
    'keval_waiver_expiry_timestamp_seconds{waiver="later"}': "4000000x6000",
    'keval_missing_shards{target="silent"}': "2x6000",
    'keval_missing_shards{target="same"}': "0x5800 5x200",
    'keval_database_writable{instance="full"}': "1x5600 0x400",
    'keval_database_writable{instance="recovered"}': "0x5600 1x400",
}
FIRING = [
    'alertname="KevaldCannotWrite",instance="full"',
    'alertname="KevalNewRegression",target="worse"',
    'alertname="KevalMoreCasesFailing",target="worse"',
    'alertname="KevalCasesUnsteady",target="same"',
    'alertname="KevalSlowdown",target="worse"',
    'alertname="KevalTargetSilent",target="silent"',
    'alertname="KevalHostSilent",target="same",host="dead"',
    'alertname="KevalHostWithoutVerdicts",target="same",host="erring"',
    'alertname="KevalWaiverExpiring",waiver="soon"',
    'alertname="KevalShardsMissing",target="silent"',
    *(f'alertname="KevalCasesFailing",target="{name}"' for name in ("worse", "same", "flickers")),
]


@pytest.fixture(scope="module")
def farm(start_module_daemon):
    """exp regressed with c5 on npu. So did log and all of gpu, but they are waived."""
    daemon = start_module_daemon()
    nights = Nights(daemon, start_module_daemon())
    for night, letters in ((4, "PPP"), (5, "FXP")):
        nights.push(night, "b1", letters, run_key=f"n{night}", shard="0/2")
        nights.push(night, "g1", letters, target="gpu")
    nights.time(range(-4, 3), [100], target="dsp")
    nights.time(range(3, 6), [200], target="dsp")
    daemon.ok("POST", "/v1/waivers", {"target": "gpu", "reason": "known", "expires": "30d"})
    return daemon


def promtool(*words, input=None):
    done = subprocess.run(["promtool", *words], input=input, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def samples(daemon):
    lines = daemon.get("/metrics").decode().splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if line[0] != "#")


def assert_names_real_metrics(daemon, query):
    """The labels that it selects or groups by must be those metrics' too."""
    names = set(re.findall(r"keval_\w+", query))
    series = [key for key in samples(daemon) if key.split("{")[0] in names]
    assert names == {key.split("{")[0] for key in series}
    labels = re.findall(r'(\w+)[=!]~?"', query) + re.findall(r"\{\{(\w+)\}\}", query)
    for group in re.findall(r"(?:by|on) \((.*?)\)", query):
        labels += group.split(", ")
    assert set(labels) - {"job"} <= set(re.findall(r'(\w+)="', " ".join(series))), query


def test_waived_failures_are_counted_apart(farm):
    promtool("check", "metrics", input=farm.get("/metrics"))
    value = samples(farm)
    for target, host, unwaived in (("npu", "b1", "1"), ("gpu", "g1", "0")):
        failing = f'{{backend="mine",target="{target}",status="failing"}}'
        assert value[f"keval_cases{failing}"] == "2"
        assert value[f"keval_unwaived_cases{failing}"] == unwaived
        assert value[f'keval_host_failing_cases{{target="{target}",host="{host}"}}'] == unwaived
    assert {key: n for key, n in value.items() if key.startswith("keval_regressions")} == {
        'keval_regressions{backend="mine",target="npu",first_bad="c5"}': "1"
    }


def test_the_rules_fire_when_they_should(farm, tmp_path):
    assert_names_real_metrics(farm, RULES.read_text())
    check = {
        "expr": 'sum by (alertname, instance, target, host, waiver) (ALERTS{alertstate="firing"})',
        "eval_time": "100h",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in FIRING],
    }
    series = [{"series": name, "values": values} for name, values in SERIES.items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "1h", "tests": [test]})
    )
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_grafana_dashboard_asks_for_real_metrics(farm, tmp_path):
    panels = json.loads((ROOT / "deploy/grafana/kevald.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) >= len(panels) > 5
    for target in targets:
        assert "keval_" in target["expr"]
        assert_names_real_metrics(farm, f"{target['expr']} {target.get('legendFormat')}")
    rules = [{"record": f"panel{i}", "expr": target["expr"]} for i, target in enumerate(targets)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "n", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def start_webhook(stack):
    """Gives its port, and a queue of what is posted to it."""
    posts = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return server.server_port, posts


def start_example(stack, folder, program, name, changes, *flags):
    """Runs a program on its example file, in which only ports and waits are changed."""
    text = (EXAMPLES / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)
    process = stack.enter_context(
        subprocess.Popen([program, f"--config.file={folder / name}", *flags])
    )
    stack.callback(process.kill)


@pytest.mark.skipif(not shutil.which("prometheus-alertmanager"), reason="needs Alertmanager")
def test_a_regression_reaches_a_webhook(farm, tmp_path):
    shutil.copy(RULES, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        manager_port = unused.getsockname()[1]
    with ExitStack() as stack:
        hook_port, posts = start_webhook(stack)
        start_example(
            *(stack, tmp_path, "prometheus-alertmanager", "alertmanager.yml"),
            {":5001": f":{hook_port}", "group_wait: 5m": "group_wait: 1s"},
            f"--web.listen-address=127.0.0.1:{manager_port}",
            f"--storage.path={tmp_path / 'silences'}",
            "--cluster.listen-address=",
        )
        start_example(
            *(stack, tmp_path, "prometheus", "prometheus.yml"),
            {":7411": f":{farm.port}", ":9093": f":{manager_port}", ": 1m": ": 250ms"},
            "--web.listen-address=127.0.0.1:0",
            f"--storage.tsdb.path={tmp_path / 'series'}",
            "--rules.alert.resend-delay=1s",
        )
        while (post := posts.get(timeout=PATIENCE_S))["groupLabels"].get("first_bad") != "c5":
            assert all(alert["labels"].get("target") != "gpu" for alert in post["alerts"])
    (alert,) = post["alerts"]
    assert alert["labels"]["alertname"] == "KevalNewRegression"
    assert alert["annotations"]["summary"] == "1 case of mine regressed on npu with build c5"
