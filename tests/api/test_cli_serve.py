"""keval serve and keval path."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from command_line import Keval, children_of, has_ended
from harness import PATIENCE_S, SMALL, eventually


@pytest.fixture
def keval(tmp_path):
    return Keval(tmp_path, "")


@contextmanager
def serving(keval, *options, **env):
    env = {"HOME": str(keval.folder), "XDG_STATE_HOME": ""} | env
    with keval.start("serve", "--listen", 0, *options, env=env) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Dashboard: http://127.0.0.1:")
            yield process, line.split()[1].rstrip("/")
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("state", "kept_in"),
    [("", ".local/state"), ("relative", ".local/state"), ("{home}/my state", "my state")],
)
def test_serve_keeps_its_history_in_the_state_folder(keval, state, kept_in):
    state = state.format(home=keval.folder)
    with serving(keval, "--target", "desk", XDG_STATE_HOME=state) as (_, url):
        job = keval.json("submit", SMALL, "--server", url)
    stored = keval.json("show", job["id"], "--db", keval.folder / kept_in / "kevald/keval.db")
    assert stored["env"]["target"] == "desk"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_daemon_ends_with_serve(keval, how):
    with serving(keval) as (process, url):
        [daemon] = children_of(process.pid)
        process.send_signal(how)
        assert process.wait(PATIENCE_S) == -how
        eventually(lambda: has_ended(daemon))
        assert f"export KEVAL_SERVER={url}\n" in process.stdout.read()
        assert how == signal.SIGKILL or "stopping on SIGTERM" in process.stderr.read()


def test_serve_says_why_its_daemon_did_not_start_or_ended(keval):
    with serving(keval, "--db", "busy.db") as (process, url):
        port = url.rpartition(":")[2]
        busy_port = keval.refusal("serve", "--listen", port, "--db", "other.db")
        assert f"{port}: Address already in use" in busy_port and "--listen PORT" in busy_port
        busy_database = keval.refusal("serve", "--listen", 0, "--db", "busy.db")
        assert "busy.db is in use" in busy_database and "--db FILE" in busy_database
        misspelt = keval.refusal("serve", "--lisen", 0)
        assert "did you mean --listen?" in misspelt and "serving already" not in misspelt
        assert "to kevald itself" in keval.refusal("serve", "--version")

        os.kill(*children_of(process.pid), signal.SIGKILL)
        assert process.wait(PATIENCE_S) == 2
        assert "the daemon died: Killed" in process.stderr.read()


@pytest.mark.release_only
def test_path_leads_to_what_a_plugin_needs(keval):
    def path(name):
        return Path(keval("path", name).stdout.strip())

    source = path("plugins") / "example.c"
    subprocess.run(["cc", "-fsyntax-only", "-I", path("include"), source], check=True)
    assert (path("suites") / "smoke.json").exists() and (path("manual") / "install.md").exists()
    assert "keval path --help" in keval.refusal("path", "headers")
