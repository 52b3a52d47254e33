"""Running keval as a user would, in a folder of the test's own."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from harness import BUILD, PATIENCE_S, ROOT

EXAMPLE = BUILD / "example.so"
SOUND = f"mine={BUILD / 'libm.so'}"


def mutant(name):
    """A --plugin that is one of the faulty elementwise kernels."""
    return f"mine={BUILD / 'elementwise.so'},{name}"


def replay_line(output):
    return re.search(r"^  replay +(keval .*)$", output, re.MULTILINE)[1]


# A board's script that needs no NumPy, whose import would take longer than a whole plan.
BOARD = """
import itertools, json, math, struct, sys
folder = sys.argv[1]
job = json.load(open(folder + "/job.json"))
CODES = {"float32": "f", "float16": "e", "int64": "q", "int32": "i", "int8": "b"}
def places(t):
    return [(t["offset"] + sum(i * s for i, s in zip(index, t["strides"])))
            * struct.calcsize(CODES[t["dtype"]])
            for index in itertools.product(*map(range, t["shape"]))]
def read(k):
    t, data = job["tensors"]["inputs"][k], open(f"{folder}/input{k}.bin", "rb").read()
    return [struct.unpack_from(CODES[t["dtype"]], data, at)[0] for at in places(t)]
def write(j, values):
    t = job["tensors"]["outputs"][j]
    data = bytearray(t["bytes"])
    if "alias" in t:
        data[:] = open(f"{folder}/input{t['alias']}.bin", "rb").read()
    for at, value in zip(places(t), values):
        struct.pack_into(CODES[t["dtype"]], data, at, value)
    open(f"{folder}/output{j}.bin", "wb").write(data)
"""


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

    def board(self, body):
        """An --exec command that runs Python with BOARD's `job`, `read` and `write`."""
        return f"{shlex.quote(sys.executable)} -SE {self.write('board.py', BOARD + body)} {{dir}}"


def children_of(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(child) for child in listing.stdout.split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True
