"""A real kevald on a free loopback port, and its tensors as NumPy arrays."""

import http.client
import json
import os
import re
import select
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KEVAL_BUILD", ROOT / "build")).resolve()
SMALL = {"op": "remainder", "shapes": [[64]], "dtype": "float32", "seed": 1}
PATIENCE_S = 120

# How much of the long lists to try: all in `tests/run full`, and few under sanitizers.
FULL = bool(os.environ.get("KEVAL_TEST_FULL"))
SAMPLED = bool(os.environ.get("KEVAL_TEST_SAMPLE"))

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|runtime error:")
_ENDED = ("done", "cancelled", "incomplete")


def pack(dtype, values):
    """Raw little-endian bytes. bfloat16 values are cut short, so give ones that fit."""
    if dtype == "bfloat16":
        return (np.asarray(values, "<f4").view("<u4") >> 16).astype("<u2").tobytes()
    return np.asarray(values, dtype).tobytes()


def unpack(dtype, data):
    """A flat array. bfloat16 comes as float32, and the 8-bit floats as their bits."""
    if dtype == "bfloat16":
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4")
    return np.frombuffer(data, "uint8" if dtype.startswith("float8") else dtype)


def bundle(*parts):
    """From pairs of a name and bytes."""
    return b"".join(
        f"{name} {len(data)}".ljust(63).encode() + b"\n" + data + bytes(-len(data) % 64)
        for name, data in parts
    )


def unbundle(data):
    parts = {}
    while data:
        name, size = data[:64].decode().split()
        parts[name] = data[64 : 64 + int(size)]
        data = data[len(bundle((name, parts[name]))) :]
    return parts


def eventually(condition):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def read_reply(connection):
    """The Reply that comes on a raw socket."""
    with closing(http.client.HTTPResponse(connection)) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    data: bytes

    @property
    def body(self):
        """Parsed if its type is JSON, else the bytes."""
        is_json = self.headers.get_content_type().endswith(("/json", "+json"))
        return json.loads(self.data) if is_json and self.data else self.data


class Daemon:
    """`env` adds to the environment; `prefix` is a command to run it under, such as prlimit."""

    def __init__(self, folder, *flags, env=None, prefix=(), db=None):
        self.folder = Path(folder)
        self.db = Path(db or self.folder / "keval.db")
        self.log_path = self.folder / "kevald.log"
        self.flags = [str(flag) for flag in flags]
        self.env = env or {}
        self.prefix = list(prefix)
        self.headers = {}  # sent with every request, such as Authorization
        self.port = 0
        self.process: Any = None
        self.should_be_running = False

    def launch(self, port=0):
        """Starts it, and tells whether it came to listen."""
        assert not self.should_be_running, f"kevald's end went unchecked:\n{self.log}"
        command = [BUILD / "kevald", "--listen", f"127.0.0.1:{port}", "--db", self.db, *self.flags]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *command],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | self.env,
            )
        with self.process.stdout as stdout:
            line = stdout.readline() if select.select([stdout], [], [], PATIENCE_S)[0] else ""
        if not line.startswith("listening on "):
            self.process.wait(PATIENCE_S)
            return False
        self.should_be_running = True
        self.url = line.split()[-1]
        self.port = int(self.url.rsplit(":", 1)[1])
        return True

    def start(self, same_port=False):
        assert self.launch(self.port if same_port else 0), f"kevald did not start:\n{self.log}"
        return self

    def await_end(self, status):
        """Fails unless it ends with this exit status, or with minus this signal."""
        self.should_be_running = False
        try:
            ended = self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
        assert ended == status, f"kevald ended with {ended}, not {status}:\n{self.log}"

    def end_by(self, how, status):
        was_running = self.process.poll() is None
        self.process.send_signal(how)
        self.await_end(status)
        assert was_running, f"kevald had ended by itself:\n{self.log}"

    def kill(self):
        self.end_by(signal.SIGKILL, -signal.SIGKILL)

    def stop(self):
        """SIGTERM, which must end it cleanly. Gives the exit status."""
        self.end_by(signal.SIGTERM, 0)
        return self.process.returncode

    def restart(self):
        """kill -9, then a start on the same database."""
        self.kill()
        self.start()

    def close(self):
        """Stops it, and fails unless it ends cleanly and no sanitizer has spoken."""
        if self.should_be_running:
            self.stop()
        assert not _SANITIZER_REPORT.search(self.log), self.log

    @property
    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def integrity(self):
        """What SQLite says of the database."""
        with closing(sqlite3.connect(self.db)) as db:
            return db.execute("PRAGMA integrity_check").fetchone()[0]

    def has_its_views(self):
        """Whether the writer has caught up with the ledger's views, which no reply shows."""
        with closing(sqlite3.connect(self.db)) as db:
            return not db.execute("SELECT * FROM views_due").fetchall()

    def raw(self, data=b""):
        """A socket on which these bytes have been sent."""
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        connection.sendall(data)
        return connection

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)

    def send(self, method, path, body=None, headers=None):
        """The whole Reply. A dict or list goes as JSON, and an array as its bytes."""
        if isinstance(body, dict | list):
            body = json.dumps(body)
        elif isinstance(body, np.ndarray):
            body = body.tobytes()
        if isinstance(body, str):
            body = body.encode()
        connection = self.connect()
        try:
            connection.request(method, path, body, self.headers | (headers or {}))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def request(self, method, path, body=None, headers=None):
        """(status, body)"""
        reply = self.send(method, path, body, headers)
        return reply.status, reply.body

    def ok(self, method, path, body=None, headers=None):
        status, reply = self.request(method, path, body, headers)
        assert 200 <= status < 300, f"{method} {path}: {status} {str(reply)[:600]}"
        return reply

    def get(self, path):
        return self.ok("GET", path)

    def finish(self, kind, document):
        """Long-polls one of the "jobs" or "runs" to its end."""
        deadline = time.monotonic() + 5 * PATIENCE_S
        while document["state"] not in _ENDED:
            assert time.monotonic() < deadline, f"{document['id']} is still {document['state']}"
            document = self.get(f"/v1/{kind}/{document['id']}?wait=30")
        return document

    def post(self, kind, body):
        """Submits to "jobs" or "runs" without waiting."""
        return self.ok("POST", f"/v1/{kind}?wait=0", body)

    def await_state(self, job, state):
        eventually(lambda: self.get(f"/v1/jobs/{job['id']}")["state"] == state)

    def items(self, path):
        """Every page of a list."""
        path += ("&" if "?" in path else "?") + "limit=1000"
        page = self.get(path)
        items = page["items"]
        while page["next"]:
            page = self.get(f"{path}&cursor={quote(page['next'])}")
            items += page["items"]
        return items

    def job(self, **spec):
        return self.finish("jobs", self.ok("POST", "/v1/jobs", spec))

    def run(self, **suite):
        return self.finish("runs", self.ok("POST", "/v1/runs", suite))

    def tensor(self, job, name, dtype):
        """The whole storage of "inputs/0", "expected", "output" or "probes/3/expected"."""
        return unpack(dtype, self.get(f"/v1/jobs/{job['id']}/{name}"))

    def judge(self, data, /, **spec):
        """The result of an external job whose output is these bytes, or this array."""
        job = self.ok("POST", "/v1/jobs", {"backend": "external", **spec})
        return self.finish("jobs", self.ok("PUT", f"/v1/jobs/{job['id']}/output", data))
