"""What a plugin may and may not do. The files and servers that it tries are the test's own."""

import ctypes
import os
import socket
from contextlib import ExitStack

import pytest
from command_line import Keval
from harness import BUILD, SMALL

ERRANDS = BUILD / "errands.so"
CREATE_RULESET = 444
LANDLOCK = ctypes.CDLL(None).syscall(CREATE_RULESET, None, 0, 1)  # its version, or -1
needs_landlock = pytest.mark.skipif(LANDLOCK < 2, reason="the kernel has no usable Landlock")


@pytest.fixture
def attempt(start_daemon, tmp_path):
    """Gives each errand's job, from a daemon whose database and tokens are in tmp_path."""
    (tmp_path / "tokens").write_text("write 0123456789abcdef0123456789abcdef\n")

    def run(errands, *flags, landlock=None):
        env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        if landlock is not None:
            env["LD_PRELOAD"], env["KEVAL_LANDLOCK"] = str(BUILD / "old_landlock.so"), str(landlock)
            env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        plugins = [f"--plugin=p{i}={ERRANDS},{errand}" for i, errand in enumerate(errands)]
        tokens = f"--token-file={tmp_path / 'tokens'}"
        daemon = start_daemon(*plugins, tokens, *flags, env=env, db=tmp_path / "keval.db")
        daemon.headers = {"Authorization": "Bearer 0123456789abcdef0123456789abcdef"}
        jobs = {errand: daemon.job(**SMALL, backend=f"p{i}") for i, errand in enumerate(errands)}
        daemon.stop()
        run.log = daemon.log
        return jobs

    return run


def expect(attempt, allowed, refused, *flags, **options):
    """Gives the jobs of those that were refused."""
    jobs = attempt([*allowed, *refused], *flags, **options)
    wanted = dict.fromkeys(allowed, "skip") | dict.fromkeys(refused, "fail")
    assert {errand: job["verdict"] for errand, job in jobs.items()} == wanted
    return [jobs[errand] for errand in refused]


@pytest.fixture
def servers(tmp_path_factory):
    """Errands that call a server on loopback, and one on a local socket."""
    path = tmp_path_factory.mktemp("s") / "s"
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        yield f"port:{tcp.getsockname()[1]}", f"socket:{path}"


@needs_landlock
@pytest.mark.parametrize("landlock", [None, 2])
def test_it_writes_only_in_its_own_folders(attempt, tmp_path, landlock):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    allowed = ["write:$TMPDIR", "delegate:$TMPDIR", "write:$XDG_CACHE_HOME", "write:/dev/null"]
    refused = [f"{verb}:{notes}" for verb in ("write", "empty", "delete")]
    refused += [f"{verb}:{tmp_path / 'new'}" for verb in ("write", "delegate")]
    refused += [f"write:{tmp_path / 'cache/kevald/plugin-p2/file'}"]
    for job in expect(attempt, [*allowed, f"read:{notes}", "name:"], refused, landlock=landlock):
        assert "--plugin-write" in job["summary"]
    assert notes.read_text() == "mine" and not (tmp_path / "new").exists()


@needs_landlock
@pytest.mark.release_only  # ThreadSanitizer replaces errno in a signal's handler
def test_a_crash_after_a_refusal_names_the_setting(attempt, tmp_path):
    (job,) = expect(attempt, [], [f"insist:{tmp_path / 'new'}"])
    assert "SIGSEGV" in job["summary"] and "--plugin-write" in job["summary"]


def test_its_cache_lasts_and_its_scratch_does_not(attempt):
    expect(attempt, ["create:$TMPDIR", "create:$XDG_CACHE_HOME"], [])
    expect(attempt, ["create:$TMPDIR"], ["create:$XDG_CACHE_HOME"])


@needs_landlock
def test_it_cannot_read_the_database_or_the_tokens(attempt, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "tokens")
    names = ("keval.db", "keval.db-wal", "keval.db.files/running", "tokens", "link")
    secrets = [*(f"read:{tmp_path / name}" for name in names), "daemon:environ"]
    expect(attempt, [], secrets)
    expect(attempt, secrets, [], "--plugin-unconfined")


@pytest.mark.parametrize("landlock", [None, 0])
def test_it_has_no_network_and_cannot_signal_the_daemon(attempt, servers, landlock):
    tcp, _ = servers
    calling, _ = expect(attempt, [], [tcp, "signal:"], landlock=landlock)
    assert "--plugin-network" in calling["summary"]
    expect(attempt, [tcp], ["signal:"], "--plugin-network", landlock=landlock)


@pytest.mark.skipif(LANDLOCK < 9, reason="the kernel's Landlock doesn't cover local sockets")
def test_local_sockets_count_as_the_network(attempt, servers):
    _, local = servers
    expect(attempt, [], [local])
    expect(attempt, [local], [], "--plugin-network")
    expect(attempt, [local], [], "--plugin-write", local.removeprefix("socket:"))


def test_its_memory_is_capped_but_not_its_address_space(attempt):
    allowed, refused = ["allocate:100", "reserve:20000"], ["allocate:600", "lift:"]
    greedy, _ = expect(attempt, allowed, refused, "--plugin-memory=500M")
    assert "--plugin-memory" in greedy["summary"]


def test_an_operator_can_lift_it_all(attempt, servers, tmp_path):
    errands = [*servers, f"write:{tmp_path / 'new'}", "signal:", "allocate:600"]
    expect(attempt, errands, [], "--plugin-memory=500M", "--plugin-unconfined")


def test_without_landlock_plugins_run_and_the_log_warns(attempt, tmp_path):
    expect(attempt, [f"write:{tmp_path / 'new'}"], [], landlock=0)
    assert "warning: this kernel has no usable Landlock" in attempt.log


def test_a_failure_with_no_sign_of_a_refusal_has_the_settings_only_in_its_log(attempt, tmp_path):
    (job,) = expect(attempt, [], [f"read:{tmp_path / 'absent'}"])
    assert "--plugin" not in job["summary"] and "--plugin-unconfined" in job["log"]


def test_a_writable_path_must_exist_and_hold_no_secret(start_daemon, tmp_path):
    for path, words in ((tmp_path, "would expose"), (tmp_path / "absent", "No such file")):
        flags = ("--plugin", ERRANDS, "--plugin-write", path)
        daemon = start_daemon(*flags, db=tmp_path / "keval.db", start=False)
        assert not daemon.launch()
        assert daemon.process.returncode == 2 and words in daemon.log


@needs_landlock
def test_the_command_line_passes_the_settings_on(tmp_path):
    keval = Keval(tmp_path, "")
    (tmp_path / "traces").mkdir()
    job = ("submit", "neg", "--shape", "4", "--plugin", f"{ERRANDS},write:traces/out")
    assert "--plugin-write" in keval(*job, status=1).stdout
    for flags in (("--plugin-write", "traces"), ("--plugin-unconfined",)):
        with keval.start(*job, *flags) as process:
            assert "skip" in process.communicate()[0].lower()
        (tmp_path / "traces/out").unlink()
