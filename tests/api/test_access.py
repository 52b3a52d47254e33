"""Tokens, TLS, and keeping other sites' pages out."""

import http.client
import ssl
import subprocess

import pytest
from harness import SMALL

READ, WRITE = "r-0123456789abcdef", "w-0123456789abcdef"
DASHBOARD = "https://ci.example:8443"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def guarded(start_module_daemon, tmp_path_factory):
    tokens = tmp_path_factory.mktemp("access") / "tokens"
    tokens.write_bytes(f"\ufeffWrite  {WRITE} # CI\r\n\r\n# people\r\nread\t{READ} \r\n".encode())
    origins = ["--allow-origin", DASHBOARD + "/", "--allow-origin", "https://Wiki.example:443"]
    return start_module_daemon("--token-file", tokens, *origins)


def test_every_described_route_needs_a_token_and_writes_need_a_write_token(guarded):
    paths = guarded.ok("GET", "/v1/openapi.json", headers=bearer(READ))["paths"]
    routes = [
        (method.upper(), path.replace("{", "").replace("}", ""))
        for path, item in paths.items()
        for method in item.keys() & {"get", "post", "put"}
        if path.startswith("/v1")
    ]
    assert len(routes) > 20
    for method, path in routes:
        refused = guarded.send(method, path)
        assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        writes = method != "GET" or path == "/v1/backup"
        assert (guarded.request(method, path, None, bearer(READ))[0] == 403) == writes, path
        assert guarded.request(method, path, None, bearer(WRITE))[0] not in (401, 403, 405), path


@pytest.mark.parametrize(
    "token", ["", WRITE[:-1], WRITE + "0", WRITE + " 0", WRITE.upper(), "w" * 5000]
)
def test_a_near_miss_is_no_token(guarded, token):
    assert guarded.request("POST", "/v1/jobs", SMALL, bearer(token))[0] == 401


def test_tokens_are_not_logged_and_the_rest_is_public(guarded):
    assert guarded.ok("POST", "/v1/jobs", SMALL, {"Authorization": f"bearer {WRITE} "})["verdict"]
    for path in ("/", "/healthz", "/metrics"):
        assert guarded.request("GET", path, None, {"Host": "central.example"})[0] == 200
    assert guarded.request("GET", "/%76%31/jobs")[0] == 401
    assert "0123456789" not in guarded.log


def test_only_listed_origins_may_call_from_elsewhere(guarded):
    preflight = guarded.send("OPTIONS", "/v1/jobs", None, {"Origin": DASHBOARD})
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (204, DASHBOARD)
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    listed = {DASHBOARD: 200, "https://wiki.example": 200}
    others = dict.fromkeys(["https://ci.example", DASHBOARD + "0", "http://wiki.example"], 403)
    for origin, status in (listed | others).items():
        reply = guarded.send("GET", "/v1/jobs", None, bearer(READ) | {"Origin": origin})
        assert reply.status == status
        assert ("Access-Control-Allow-Origin" in reply.headers) == (status == 200)


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost", None, 200),
        ("[::1]:9000", "http://[::1]:9000", 200),
        ("127.0.0.1:9000", "http://LOCALHOST:9000", 200),
        ("site.example", None, 403),
        ("site.example", "http://site.example", 403),
        ("localhost.site.example", None, 403),
        ("127.0.0.1.site.example", None, 403),
        ("localhost:80@site.example", None, 403),
        ("localhost:9000", "http://localhost:3000", 403),
        ("localhost:9000", "null", 403),
    ],
)
def test_without_tokens_only_loopback_names_and_own_pages_are_served(
    shared_daemon, host, origin, status
):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert shared_daemon.request("POST", "/v1/jobs", SMALL, headers)[0] == status


def test_tls(start_daemon, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kevald"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    daemon = start_daemon("--tls-cert", certificate, "--tls-key", key)
    assert daemon.url.startswith("https://")
    with pytest.raises((OSError, http.client.HTTPException)):
        daemon.get("/healthz")

    context = ssl.create_default_context(cafile=certificate)
    daemon.connect = lambda: http.client.HTTPSConnection("127.0.0.1", daemon.port, context=context)
    spec = {"op": "abs", "shapes": [[1 << 18]], "inputs": [{"values": [0]}]}
    job = daemon.judge(bytes(1 << 20), **spec)
    assert job["verdict"] == "pass"
    assert daemon.get(f"/v1/jobs/{job['id']}/output") == bytes(1 << 20)

    mismatched = start_daemon("--tls-cert", certificate, "--tls-key", certificate, start=False)
    assert not mismatched.launch()
    assert "--tls-key" in mismatched.log
