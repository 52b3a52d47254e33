"""Tokens, TLS, and keeping other sites' pages out."""

import http.client
import os
import signal
import ssl
import stat
import subprocess
from contextlib import closing

import pytest
from harness import SMALL, eventually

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


def make_certificate(folder):
    certificate, key = folder / "cert.pem", folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kevald"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    return certificate, key


def test_tls(start_daemon, tmp_path):
    certificate, key = make_certificate(tmp_path)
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


def reload(daemon, outcome):
    before = daemon.log.count(outcome)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.log.count(outcome) > before)


def test_sighup_reloads_tokens_and_a_bad_file_keeps_the_old_ones(start_daemon, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("write first\n")
    daemon = start_daemon("--token-file", tokens)

    def statuses():
        names = ("first", "second", "third")
        return [daemon.request("GET", "/v1/jobs", None, bearer(name))[0] for name in names]

    tokens.write_text("read second\n")
    reload(daemon, "reloaded the tokens")
    assert statuses() == [401, 200, 401]
    for spoil, reason in [
        (lambda: tokens.write_text("write third\nwrit x\n"), f"{tokens}, line 2"),
        (lambda: tokens.write_text(""), f"{tokens} has no tokens"),
        (tokens.unlink, f"can't read {tokens}"),
        (lambda: os.mkfifo(tokens), f"{tokens} isn't a regular file"),
    ]:
        spoil()
        reload(daemon, f"keeping the old tokens: {reason}")
        assert statuses() == [401, 200, 401]


def test_sighup_reloads_the_certificate_and_keeps_connections(start_daemon, tmp_path):
    certificate, key = make_certificate(tmp_path)
    daemon = start_daemon("--tls-cert", certificate, "--tls-key", key)
    old_key = key.read_text()

    def presented():
        return ssl.get_server_certificate(("127.0.0.1", daemon.port))

    context = ssl.create_default_context(cafile=certificate)
    with closing(http.client.HTTPSConnection("127.0.0.1", daemon.port, context=context)) as old:
        old.connect()
        make_certificate(tmp_path)
        reload(daemon, "reloaded the certificate")
        assert presented() == certificate.read_text()
        old.request("GET", "/healthz")
        assert old.getresponse().status == 200
    key.write_text(old_key)
    reload(daemon, "keeping the old certificate: --tls-cert and --tls-key must be")
    assert presented() == certificate.read_text()


def test_sighup_with_nothing_to_reload_is_harmless(shared_daemon):
    reload(shared_daemon, "no tokens and no certificate")
    assert shared_daemon.job(**SMALL)["verdict"] == "pass"


def test_files_are_private_whatever_the_umask_or_their_earlier_mode(start_daemon, tmp_path):
    no_umask = ["sh", "-c", 'umask 0 && exec "$@"', "sh"]
    daemon = start_daemon(prefix=no_umask, db=tmp_path / "state/keval.db")
    daemon.job(**SMALL, keep=True)

    def open_to_others():
        return [path for path in tmp_path.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o77]

    assert {"keval.db-wal", "running", "jobs"} <= {path.name for path in tmp_path.rglob("*")}
    assert open_to_others() == []
    daemon.kill()
    for suffix in ("", "-wal", "-shm"):
        os.chmod(f"{daemon.db}{suffix}", 0o644)
    daemon.start()
    assert open_to_others() == []
