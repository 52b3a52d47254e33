"""Requests to a kevald, over one kept connection per thread."""

import http.client
import json
import math
import os
import ssl
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import numpy as np

Document = dict[str, Any]

_Reply = tuple[http.client.HTTPResponse, bytes]

_TIMEOUT_S = 300
_BUSY_ATTEMPTS = 4


class KevalError(Exception):
    """Not the kernel's fault: the daemon is out of reach, refused a request or couldn't judge.

    For a refusal, `status` is the HTTP status and `pointer` names the field at fault.
    """

    def __init__(self, message: str, status: int | None = None, pointer: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.pointer = pointer


class Pieces(list[bytes | bytearray | memoryview]):
    """A body that is sent without first being joined."""


def plain(value: Any) -> Any:
    """The value as JSON can carry it: with strings for NaN, infinities and huge integers."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, type):
        return np.dtype(value).name
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if value is None else str(value)


def _refusal(status: int, data: bytes) -> KevalError:
    try:
        problem = json.loads(data)
        return KevalError(problem["detail"], status, problem.get("pointer", ""))
    except (ValueError, KeyError, TypeError):
        return KevalError(f"HTTP {status}: {data[:200].decode(errors='replace')}", status)


def _trusting(cacert: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=cacert)
    except OSError as error:
        raise KevalError(f"can't read a certificate from {cacert}: {error}") from error
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as curl does: it need not be a root
    return context


class _Connection:
    """Closes with the thread or client that held it."""

    def __init__(self, host: str, tls: ssl.SSLContext | None) -> None:
        self.http = (
            http.client.HTTPSConnection(host, timeout=_TIMEOUT_S, context=tls)
            if tls
            else http.client.HTTPConnection(host, timeout=_TIMEOUT_S)
        )
        self.owner = os.getpid()
        self.awaited: str | None = None  # a GET that was sent early
        self.early: dict[str, _Reply] = {}  # and then its reply

    def read_reply(self) -> _Reply:
        reply = self.http.getresponse()
        return reply, reply.read()

    def collect_awaited(self) -> None:
        target, self.awaited = self.awaited, None
        if target is not None:
            self.early = {target: self.read_reply()}

    def __del__(self) -> None:
        self.http.close()


class Transport:
    def __init__(self, url: str, token: str | None, cacert: str | None) -> None:
        url = url.strip()
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        try:
            self._parts = urlsplit(self.url)
            usable = self._parts.scheme in ("http", "https") and self._parts.port != 0
        except ValueError:
            usable = False
        if not usable or not self._parts.hostname:
            raise KevalError(f"{url!r} is not a server's address, such as http://127.0.0.1:7411")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._tls = _trusting(cacert) if self._parts.scheme == "https" else None
        self._local = threading.local()

    def send(self, method: str, target: str, body: Any, headers: Mapping[str, str]) -> Any:
        """The reply: parsed if it is JSON, else bytes. Bytes go as they are, the rest as JSON."""
        if isinstance(body, Pieces):
            headers = {**headers, "Content-Length": str(sum(map(len, body)))}
        elif body is not None and not isinstance(body, bytes):
            body = json.dumps(plain(body)).encode()
        for attempts_left in reversed(range(_BUSY_ATTEMPTS)):
            reply, data = self._exchange(method, target, body, {**self._headers, **headers})
            pause = reply.getheader("Retry-After", "")
            if not (attempts_left and pause.isdigit()):
                break
            time.sleep(min(int(pause), 30))
        if reply.status >= 300:
            raise _refusal(reply.status, data)
        return json.loads(data) if reply.headers.get_content_type() == "application/json" else data

    def ask_early(self, target: str) -> None:
        """Has the daemon start on a GET that `send` will get later, along with any failure."""
        connection = self._connection()
        if connection.awaited is None:
            try:
                connection.http.request("GET", self._parts.path + target, None, self._headers)
                connection.awaited = target
            except (OSError, http.client.HTTPException):
                connection.http.close()

    def _connection(self) -> _Connection:
        kept: _Connection | None = getattr(self._local, "kept", None)
        if kept is None or kept.owner != os.getpid():
            kept = self._local.kept = _Connection(self._parts.netloc, self._tls)
        return kept

    def _exchange(
        self, method: str, target: str, body: bytes | Pieces | None, headers: Mapping[str, str]
    ) -> _Reply:
        connection = self._connection()
        reused = connection.http.sock is not None
        try:
            connection.collect_awaited()
            if method == "GET" and target in connection.early:
                return connection.early.pop(target)
            connection.http.request(method, self._parts.path + target, body, headers)
            return connection.read_reply()
        except BaseException as error:
            connection.http.close()
            if not isinstance(error, OSError | http.client.HTTPException):
                raise
            if reused:  # the daemon may have closed it while it was idle
                return self._exchange(method, target, body, headers)
            untrusted = isinstance(error, ssl.SSLCertVerificationError)
            advice = " (KEVAL_CACERT names a certificate to trust)" if untrusted else ""
            raise KevalError(f"can't reach kevald at {self.url}: {error}{advice}") from error
