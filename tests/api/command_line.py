"""Running keval as a user would, in a folder of the test's own."""

import json
import os
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE_S, ROOT

EXAMPLE = BUILD / "example.so"
SOUND = f"mine={BUILD / 'libm.so'}"


def mutant(name):
    """A --plugin that is one of the faulty elementwise kernels."""
    return f"mine={BUILD / 'elementwise.so'},{name}"


def user_environment(**more):
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("KEVAL_")}
    path = f"{BUILD}:{ROOT / 'deploy/slurm'}:{os.environ['PATH']}"
    return inherited | {"PATH": path, "TERM": "xterm", "NO_COLOR": ""} | more


class Keval:
    """Calling it runs a command, which must exit with `status` and leave no scratch files."""

    def __init__(self, folder, server):
        self.folder = Path(folder)
        self.scratch = self.folder / "scratch space"
        self.scratch.mkdir()
        self.env = user_environment(TMPDIR=str(self.scratch), KEVAL_SERVER=server)

    def start(self, *words, program=BUILD / "keval", env=None, **streams):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [program, *(json.dumps(w) if isinstance(w, dict) else str(w) for w in words)],
            cwd=self.folder,
            env=self.env | (env or {}),
            text=True,
            **pipes | streams,
        )

    def __call__(self, *words, status=0, input="", **options):
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(input, PATIENCE_S)
            finally:
                process.kill()
        assert process.returncode == status, f"{stdout}\n{stderr}"
        assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
        assert list(self.scratch.iterdir()) == []
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def refusal(self, *words, **options):
        return self(*words, status=2, **options).stderr

    def write(self, name, content):
        if isinstance(content, dict):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name


def children_of(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(child) for child in listing.stdout.split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True
