"""kevald's flags and configuration file."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE_S, ROOT, SMALL

KEVALD = BUILD / "kevald"


def kevald(*flags, cwd=None):
    return subprocess.run(
        [KEVALD, *flags], cwd=cwd, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )


def test_the_operations_page_has_every_flag():
    flags = set(re.findall(r"^  (--[a-z-]+)", kevald("--help").stdout, re.MULTILINE))
    page = (ROOT / "docs/reference/operations.md").read_text()
    assert len(flags) > 15
    assert flags == set(re.findall(r"^\| `(--[a-z-]+)", page, re.MULTILINE))


def test_flags_override_a_file_as_people_save_it(start_daemon, tmp_path):
    config = tmp_path / "kevald.conf"
    lines = [
        "\ufeff# The farm's central daemon",
        'target = "A100 #2"',
        "  Host_Name=node#7  # was node6",
        "--memory-limit 1.5GiB",
        "threads = 7\t# of 8",
        f"plugin = one={BUILD / 'obstacle.so'}",
    ]
    config.write_bytes("\r\n".join(lines).encode())
    plugin = f"two={BUILD / 'obstacle.so'}"
    daemon = start_daemon("--threads=3", "--config", config, "--plugin", plugin)
    env, limits = daemon.job(**SMALL)["env"], daemon.get("/v1/limits")
    assert (env["target"], env["host"]) == ("A100 #2", "node#7")
    assert (limits["threads"], limits["memory_bytes"]) == (3, 3 << 29)
    assert {"one", "two"} <= {backend["name"] for backend in daemon.get("/v1/backends")["items"]}


@pytest.mark.parametrize(
    ("flags", "file", "words"),
    [
        ("--thread 2", b"", "did you mean --threads"),
        ("--threads", b"", "needs a value"),
        ("--threads 0", b"", "from 1"),
        ("--threads 1.5", b"", "whole number"),
        ("--memory-limit 8X", b"", "8G"),
        ("--retain -1", b"", "days"),
        ("--listen localhost", b"", "HOST:PORT"),
        ("--listen 127.0.0.1:70000", b"", "65535"),
        ("--listen 0.0.0.0:0", b"", "--token-file"),
        ("--allow-origin *", b"", "isn't an origin"),
        ("--tls-cert file", b"", "go together"),
        ("--plugin-dir absent", b"", "absent"),
        ("--config absent", b"", "No such file"),
        ("--config file", b"\nthreads = many", "file, line 2"),
        ("--config file", "threads = 2".encode("utf-16"), "UTF-16"),
        ("--token-file file", b"# none yet\n", "no tokens"),
        ("--token-file file", b"read a\nadmin s3cret\n", "line 2"),
        ("stray", b"", "isn't an option"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_created(tmp_path, flags, file, words):
    (tmp_path / "file").write_bytes(file)
    ended = kevald("--db", "db", "--listen", "127.0.0.1:0", *flags.split(), cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert words in ended.stderr
    assert "s3cret" not in ended.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_port_in_use_is_named(shared_daemon, tmp_path):
    ended = kevald("--db", tmp_path / "db", "--listen", f"127.0.0.1:{shared_daemon.port}")
    assert ended.returncode == 1
    assert "in use" in ended.stderr


def test_it_keeps_state_under_xdg_state_home_and_can_end_with_its_parent(tmp_path):
    script = f"'{KEVALD}' --listen 0 --exit-with-parent & read -r _"
    with subprocess.Popen(
        ["sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")},
    ) as parent:
        assert parent.stdout.readline().startswith(b"listening on http://127.0.0.1:")
        assert parent.communicate(b"\n", PATIENCE_S)[0] == b""
    assert (tmp_path / "state/kevald/keval.db").exists()


def openblas_kernels(**settings):
    env = {"OPENBLAS_VERBOSE": "2", **settings}
    told = subprocess.run([BUILD / "kevald", "--version"], env=env, capture_output=True, text=True)
    return re.findall(r"Core: (\w+)", told.stderr)


def test_openblas_gets_kernels_for_the_processor_unless_the_user_chose():
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" in flags:
        assert openblas_kernels() in (["Haswell"], ["SkylakeX"])
    choice = "Nehalem" if "sse4_2" in flags else "armv8"
    assert openblas_kernels(OPENBLAS_CORETYPE=choice) == [choice]


def test_openblas_starts_no_threads(start_daemon):
    def count_threads(wanted):
        daemon = start_daemon(env={"OPENBLAS_NUM_THREADS": wanted})
        assert daemon.job(**SMALL)["verdict"] == "pass"
        threads = len(os.listdir(f"/proc/{daemon.process.pid}/task"))
        daemon.stop()
        return threads

    assert count_threads("2") == count_threads("1")
