"""The plain client, and finding a daemon."""

import datetime
import os
import socket
import subprocess
import sys
import time

import keval
import numpy as np
import pytest


def python(code, **env):
    command = [sys.executable, "-c", f"import keval, os\n{code}"]
    return subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=120
    )


def test_jobs_runs_and_history():
    client, labels = keval.Client(), {"suite": "a b&c:d"}
    entry = {"op": ["exp", "log"], "dtype": np.float32, "shape": (8,), "matrix": {"seed": range(3)}}
    run = client.submit_run(name="client", labels=labels, jobs=[entry])
    assert (run["verdict"], client.run(run["id"])) == ("pass", run)
    assert len(list(client.jobs(run=run["id"], limit=4))) == 6
    yesterday = datetime.datetime.now() - datetime.timedelta(1)
    groups = client.history(["op", "dtype"], labels=labels, since=yesterday)
    assert [(group["op"], group["pass"]) for group in groups] == [("exp", 3), ("log", 3)]
    assert [case["status"] for case in client.cases(labels=labels)] == ["passing"] * 2
    assert len(client.changes(run)["new"]) == 2
    assert client.junit(run).count("<testcase") == 6
    assert run["id"] in [listed["id"] for listed in client.runs(name="client")]


def test_values_that_json_lacks():
    client, values = keval.Client(), np.array([np.nan, -np.inf, -0.0], np.float32)
    job = client.submit(op="abs", shape=[3], seed=2**64 - 1, inputs=[{"values": values}])
    assert job["spec"]["seed"] == str(2**64 - 1)
    assert client.tensor(job, "inputs/0") == values.tobytes()


def test_a_prefetched_bundle_is_the_same_whatever_comes_between():
    client = keval.Client()
    job = client.submit(op="neg", backend="external")
    bundles = [client.bundle(job, probe=probe, count=2) for probe in (3, 5)]

    def loses_the_connection():
        client._transport._connection().http.sock.shutdown(socket.SHUT_RDWR)

    def fetches_another():
        assert client.bundle(job, probe=5, count=2) == bundles[1] != bundles[0]

    for between in (lambda: None, fetches_another, loses_the_connection):
        client.prefetch_bundle(job, probe=3, count=2)
        between()
        assert client.bundle(job, probe=3, count=2) == bundles[0]
    client.prefetch_bundle(job, probe=9999)
    assert client.cancel(job)["state"] == "cancelled"
    with pytest.raises(keval.KevalError, match="numbered from 0"):
        client.bundle(job, probe=9999)


def test_a_server_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(keval.KevalError, match=f"can't reach kevald at http://{address}"):
            keval.Client(address).ops()
    with pytest.raises(keval.KevalError, match="not a server's address"):
        keval.Client("127.0.0.1:port")


def test_keval_server_and_token_are_used(tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("write 0123456789abcdef0123\n")
    tokens.chmod(0o600)
    command = ["kevald", "--listen", "127.0.0.1:0", "--db", tmp_path / "db", "--token-file", tokens]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            env = {"KEVAL_SERVER": daemon.stdout.readline().split()[-1], "PATH": ""}
            code = "keval.assert_close([1.0], [1.0])"
            assert "KevalError" in python(code, **env).stderr
            assert python(code, KEVAL_TOKEN="0123456789abcdef0123", **env).returncode == 0
        finally:
            daemon.terminate()


def test_keval_cacert_names_a_certificate_to_trust(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=kevald -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    command = ["kevald", "--listen", "127.0.0.1:0", "--db", tmp_path / "db"]
    command += ["--tls-cert", cert, "--tls-key", key]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            url = daemon.stdout.readline().split()[-1]
            with pytest.raises(keval.KevalError, match="KEVAL_CACERT"):
                keval.Client(url).ops()
            with pytest.raises(keval.KevalError, match=r"missing\.pem"):
                keval.Client(url, cacert=tmp_path / "missing.pem")
            monkeypatch.setenv("KEVAL_CACERT", str(cert))
            assert keval.Client(url).op("neg")["name"] == "neg"
        finally:
            daemon.terminate()


def test_without_a_daemon_it_says_how_to_get_one():
    stderr = python("keval.Client()", PATH="").stderr
    assert "KEVAL_SERVER" in stderr
    assert "deploy/bootstrap wheel" in stderr


def test_a_daemon_that_cannot_start_says_why(tmp_path):
    database = tmp_path / "notes.txt"
    database.write_text("not a database\n" * 100)
    assert "notes.txt" in python("keval.Client()", KEVAL_DB=str(database)).stderr


@pytest.mark.parametrize("ending", ["", "os.kill(os.getpid(), 9)"], ids=["exit", "crash"])
def test_the_private_daemon_ends_with_python(tmp_path, ending):
    url = python(f"print(keval.Client().url, flush=True)\n{ending}", TMPDIR=str(tmp_path)).stdout
    assert url.startswith("http://127.0.0.1:")
    deadline = time.monotonic() + 60
    while any(tmp_path.iterdir()):  # the folder goes once the daemon has ended
        assert time.monotonic() < deadline
        time.sleep(0.02)
