"""This process's side of the watcher, which times its calls and outlives its crashes."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from keval import _daemon, _session, _watcher
from keval._client import Client
from keval._http import KevalError, plain

# How long an overdue call has to heed its interruption, before the process is killed.
GRACE_S = 10.0

_T = TypeVar("_T")


class TimedOutError(Exception):
    """A call took longer than its `timeout_s`."""


def timeout_message(timeout_s: float) -> str:
    return f"it timed out after {timeout_s:g} s"


class _Interruption(BaseException):
    """Not an Exception, which the function might catch."""


class Watch:
    """Until it is closed, the watcher answers for what it was last told. There is none without a
    client, as in an isolated kernel's process, which its parent watches."""

    def __init__(self, client: Client | None) -> None:
        self._owner, self._watcher = os.getpid(), None
        self._deadline = self._timeout_s = 0.0
        self._is_calling, self._probe, self._unsent_bytes = False, _watcher.NO_PROBE, 0
        if client is None:
            return
        self._slate = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._write_slate()
        self._watcher = subprocess.Popen(
            [sys.executable, "-S", _watcher.__file__, str(self._owner), str(self._slate.fileno())],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=_session.current.stderr,
            pass_fds=[*_daemon.lifelines, self._slate.fileno()],
            start_new_session=True,  # so that it outlasts a signal to the whole group
        )
        self.tell(client=client._settings, path=[Path(__file__).parents[1], *sys.path])

    def tell(self, **facts: Any) -> None:
        """Updates what `_deaths.record` would get."""
        if self._watcher and self._watcher.stdin:
            with suppress(BrokenPipeError):
                self._watcher.stdin.write(json.dumps(plain(facts)).encode() + b"\n")

    def begin_case(self, probe: int | None) -> None:
        """Until `end_case`, a death is the function's doing."""
        self._is_calling, self._probe = True, _watcher.NO_PROBE if probe is None else probe
        self._update()

    def end_case(self) -> None:
        self._is_calling = False
        self._update()

    def keep_part(self, part: bytes) -> None:
        """Of a bundle that the watcher is to send, should this process die first."""
        if self._watcher:
            start = _watcher.SLATE.size + self._unsent_bytes
            if os.pwrite(self._slate.fileno(), part, start) < len(part):
                raise KevalError(f"there is no room in {tempfile.gettempdir()}")
            self._unsent_bytes += len(part)
            self._update()

    def forget_parts(self) -> None:
        self._unsent_bytes = 0
        self._update()

    def close(self) -> None:
        if self._watcher and os.getpid() == self._owner:
            with self._slate, self._watcher:
                self._watcher.kill()

    def time(self, call: Callable[[], _T], timeout_s: float) -> tuple[_T, int]:
        """The call's result and its nanoseconds, or TimedOutError."""
        self._deadline, self._timeout_s = time.monotonic() + timeout_s, timeout_s
        try:
            with _interruptible(self._deadline):
                self._update()
                began = time.perf_counter_ns()
                result = call()
                elapsed = time.perf_counter_ns() - began
        except _Interruption as interruption:
            raise TimedOutError(timeout_message(timeout_s)) from interruption
        finally:
            self._deadline = 0
            self._update()
        if elapsed > timeout_s * 1e9:
            raise TimedOutError(timeout_message(timeout_s))
        return result, elapsed

    def _update(self) -> None:
        if self._watcher:
            self._write_slate()

    def _write_slate(self) -> None:
        times = self._deadline, GRACE_S, self._timeout_s
        state = _watcher.SLATE.pack(*times, self._is_calling, self._probe, self._unsent_bytes)
        os.pwrite(self._slate.fileno(), state, 0)


@contextmanager
def _interruptible(deadline: float) -> Iterator[None]:
    """Only the main thread hears signals, and a handler set from C couldn't be put back."""
    before = signal.getsignal(_watcher.INTERRUPT)
    if before is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        if time.monotonic() >= deadline:
            signal.signal(_watcher.INTERRUPT, before)
            raise _Interruption

    signal.signal(_watcher.INTERRUPT, interrupt)
    try:
        yield
    finally:
        signal.signal(_watcher.INTERRUPT, before)
