"""Real replies against the API description that the daemon serves."""

import json
import re

import jsonschema
import pytest
from harness import ROOT, SMALL, bundle, pack
from nights import Nights

SCHEMAS = ROOT / "schema"


def closed(schema):
    """A copy that refuses the fields that it doesn't describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    if copy.get("type") == "object" and "properties" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


class CheckedApi:
    """Sends requests, checks each against the description, and notes the operations used."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.description = closed(daemon.get("/v1/openapi.json"))
        self.operations = {
            (method.upper(), template): operation
            for template, item in self.description["paths"].items()
            for method, operation in item.items()
            if method != "parameters"
        }
        self.unused = set(self.operations)

    def follow(self, node):
        if "$ref" not in node:
            return node
        *_, kind, name = node["$ref"].split("/")
        return self.description["components"][kind][name]

    def validate(self, document, schema):
        whole = schema | {"components": self.description["components"]}
        jsonschema.Draft202012Validator(whole).validate(document)

    def find(self, method, path):
        matches = [
            (verb, template)
            for verb, template in self.operations
            if verb == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        ]
        key = min(matches, key=lambda match: match[1].count("{"))
        self.unused.discard(key)
        return self.operations[key]

    def __call__(self, method, target, body=None, status=200):
        path, _, query = target.partition("?")
        operation = self.find(method, path)
        reply = self.daemon.send(method, target, body)
        assert reply.status == status, reply.data
        declared = {self.follow(p)["name"] for p in operation.get("parameters", [])}
        assert set(re.findall(r"(\w+)=", query)) <= declared
        if isinstance(body, dict) and status < 400:
            self.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        response = self.follow(operation["responses"]["default" if status >= 400 else str(status)])
        content = response["content"][reply.headers.get_content_type()]
        if "schema" in content:
            self.validate(reply.body, content["schema"])
        return reply.body


def use_single_jobs(api):
    job = api("POST", "/v1/jobs", SMALL | {"keep": True, "labels": {"commit": "ab12"}})
    for path in ("", "/inputs/0", "/expected.npy", "/output"):
        api("GET", f"/v1/jobs/{job['id']}{path}")
    for spec in (
        {"op": "normal", "shapes": [[4096]], "tolerance": {"alpha": 1e-9}},
        {"op": "cauchy", "shapes": [[0]]},
        {"op": "pow_scalar", "dtype": "int64", "shapes": [[]], "seed": str(2**64 - 1)},
        {"op": "clamp", "shape": [9], "inputs": "special", "tolerance": "cann", "expect": "fail"},
        {"op": "neg", "shape": [9], "expect": {"checks": ["values", "ks"], "classes": ["wide"]}},
        {"op": "matmul", "shapes": [[2, 3], [3, 4]], "output": {"strides": [1, 2], "offset": 1}},
    ):
        api("POST", "/v1/jobs", spec)
    api("POST", "/v1/jobs", {"op": "remaindr"}, 422)
    api("POST", "/v1/jobs", "{", 400)
    api("GET", "/v1/jobs/01900000-0000-7000-8000-000000000000", status=404)


def use_external_jobs(api):
    spec = {"op": "neg", "shapes": [[2]], "backend": "external", "inputs": [{"upload": True}]}
    path = "/v1/jobs/" + api("POST", "/v1/jobs", spec, 202)["id"]
    api("PUT", f"{path}/inputs/0", pack("float32", [1, "inf"]), 202)
    api("POST", f"{path}/report", {"device": "board", "kernel_ns": 9, "device_ns": 5}, 202)
    assert api("PUT", f"{path}/output", pack("float32", [3, "nan"]))["verdict"] == "fail"
    api("PUT", f"{path}/output", pack("float32", [0, 0]), 409)
    api("POST", f"/v1/jobs/{api('POST', '/v1/jobs', spec, 202)['id']}/cancel")


def use_a_plan(api):
    path = "/v1/jobs/" + api("POST", "/v1/jobs", {"op": "exp", "backend": "external"}, 202)["id"]
    probe = next(
        p for p in api("GET", f"{path}/probes")["items"] if p["tensors"]["output"]["bytes"]
    )
    base = f"{path}/probes/{probe['probe']}"
    data = api("GET", f"{base}/inputs/0")
    api("PUT", f"{base}/inputs/0", data, 409)
    api("PUT", f"{base}/output", bytes(len(api("GET", f"{base}/expected"))), 202)
    api("POST", f"{base}/report", {"kernel_ns": 5}, 202)
    api("GET", f"{path}/bundle?probe=0&count=2")
    api("PUT", f"{path}/bundle", bundle(("report", b'{"device":"board"}')), 202)
    assert api("POST", f"{path}/report", {"verdict": "skip", "message": "enough"})["failures"]


def use_several_outputs(api):
    spec = {"op": "max", "backend": "external", "outputs": [{}, {"dtype": "int32"}], "rank": [1]}
    spec |= {"bounds": {"n": {"min": 3, "max": 4}}, "layouts": "rows", "min_coverage": 0.5}
    for shape, below in (({"shape": [3]}, ""), ({}, "/probes/0")):
        path = "/v1/jobs/" + api("POST", "/v1/jobs", spec | shape, 202)["id"]
        api("PUT", f"{path}{below}/expected/1", api("GET", f"{path}{below}/expected/1"), 202)
        api("PUT", f"{path}{below}/outputs/1", pack("int32", [-1]), 202)
        api("GET", f"{path}{below}/outputs/1")
        api("PUT", f"{path}{below}/outputs/0", pack("float32", [1]), 200 if shape else 202)
    assert api("POST", f"{path}/report", {"verdict": "skip"})["smallest"]
    api("GET", f"{path}/shrink?failed=0")
    in_place = {"op": "neg", "shape": [1], "inputs": [{"bits": [1]}], "output": {"alias": 0}}
    api("POST", "/v1/jobs", in_place | {"backend": "external"}, 202)


def use_runs(api):
    entry = {"op": ["exp", "log"], "shapes": [[8]], "matrix": {"seed": [1, 2]}}
    api("POST", "/v1/runs", {"name": "n", "run_key": "k", "shard": "0/2", "jobs": [entry]})
    api("POST", "/v1/runs", {"name": "n", "jobs": [entry]})
    run = api("POST", "/v1/runs?wait=0", {"name": "n", "open": True}, 202)
    api.daemon.judge(pack("float32", [9] * 8), op="exp", shapes=[[8]], run=run["id"])
    path = f"/v1/runs/{run['id']}"
    api("POST", f"{path}/close")
    api("GET", path)
    api("GET", f"{path}/junit")
    assert api("GET", f"{path}/changes")["missing"]
    assert api("GET", f"{path}/failures")["items"]
    api("POST", f"/v1/runs/{api('POST', '/v1/runs?wait=0', {'open': True}, 202)['id']}/cancel")


def use_rulings(api):
    (case, *_) = api("GET", "/v1/cases?status=failing&waived=false&retired=false")["items"]
    api("GET", "/v1/cases?first_bad=ab12")
    assert api("GET", "/v1/morning?silent_after=0s")["matrix"]["cases"]
    assert api("GET", "/v1/targets?silent_after=8d")["items"]
    why = {"reason": "known", "link": "https://bugs.example/1"}
    waiver = api("POST", "/v1/waivers", why | {"op": case["op"], "expires": "1d"})
    api("POST", f"/v1/waivers/{waiver['id']}/renew", {"expires": "2d"})
    assert api("GET", "/v1/morning")["expiring_waivers"]
    retirement = api("POST", "/v1/retirements", why | {"case": case["case"]})
    for kind, made in (("waivers", waiver), ("retirements", retirement)):
        api("GET", f"/v1/{kind}/{made['id']}")
        api("POST", f"/v1/{kind}/{made['id']}/withdraw")
        assert api("GET", f"/v1/{kind}?withdrawn=true")["items"]


def use_slowdowns(api):
    nights = Nights(api.daemon, api.daemon, last=9)
    nights.time(range(6), [100])
    nights.time(range(6, 9), [200])
    assert api("GET", "/v1/slowdowns?first_slow=c6")["items"]
    assert api("GET", "/v1/morning")["slowdowns"]["items"]
    made = api("POST", "/v1/acceptances", {"first_slow": "c6", "reason": "known"})
    api("GET", f"/v1/acceptances/{made['id']}")
    api("POST", f"/v1/acceptances/{made['id']}/withdraw")
    assert api("GET", "/v1/acceptances?withdrawn=true")["items"]


def use_history(api):
    for path in ("jobs", "runs", "cases", "history?group_by=op,label:commit&bucket=day"):
        assert api("GET", f"/v1/{path}")["items"]
    api("GET", "/v1/jobs?format=csv&limit=2&since=-1d&label=commit:ab12")
    export = api("GET", "/v1/export")
    line_schema = {"$ref": "#/components/schemas/history/$defs/export_line"}
    for line in export.splitlines():
        api.validate(json.loads(line), line_schema)
    api("POST", "/v1/import", export)


def test_every_route_answers_as_described(daemon):
    api = CheckedApi(daemon)
    for use in (use_single_jobs, use_external_jobs, use_a_plan, use_several_outputs):
        use(api)
    for use in (use_runs, use_rulings, use_slowdowns, use_history):
        use(api)
    for path in ("ops", "ops/div", "backends", "limits", "backup", "openapi.json"):
        api("GET", f"/v1/{path}")
    for path in ("/v1/schemas/job.json", "/healthz", "/metrics"):
        api("GET", path)
    assert api.unused == set()


def test_a_reply_that_strays_is_caught(shared_daemon):
    api = CheckedApi(shared_daemon)
    job = shared_daemon.job(**SMALL)
    for change in ({"verdict": "fine"}, {"extra": 1}, {"stats": job["stats"] | {"rmse": None}}):
        with pytest.raises(jsonschema.ValidationError):
            api.validate(job | change, {"$ref": "#/components/schemas/job"})


def test_each_schema_is_sound_and_served(shared_daemon):
    files = [path for path in SCHEMAS.glob("*.json") if path.name != "openapi.json"]
    assert files
    for path in files:
        schema = json.loads(path.read_text())
        jsonschema.Draft202012Validator.check_schema(schema)
        assert shared_daemon.get(f"/v1/schemas/{path.name}") == schema


def test_the_shipped_suites_and_the_examples_fit(shared_daemon):
    api = CheckedApi(shared_daemon)
    suites = list((ROOT / "deploy/suites").glob("*.json"))
    assert suites
    for path in suites:
        api.validate(json.loads(path.read_text()), {"$ref": "#/components/schemas/suite"})
    for name, route in (("job-request", "/v1/jobs"), ("suite", "/v1/runs")):
        for example in api.description["components"]["schemas"][name]["examples"]:
            assert api("POST", route, example)["verdict"] == "pass"
