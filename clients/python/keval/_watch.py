"""This process's side of the watcher, which times its calls and outlives its crashes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from keval import _daemon, _session, _watcher
from keval._client import Client
from keval._http import plain

# How long an overdue call has to heed its interruption, before the process is killed.
GRACE_S = 10.0

_T = TypeVar("_T")


class TimedOutError(Exception):
    """A call took longer than its `timeout_s`."""


class _Interruption(BaseException):
    """Not an Exception, which the function might catch."""


class Watch:
    """Until it is closed, the watcher answers for what it was last told. There is none without a
    client, as in an isolated kernel's process, which its parent watches."""

    def __init__(self, client: Client | None) -> None:
        self._owner, self._watcher = os.getpid(), None
        if client is None:
            return
        self._watcher = subprocess.Popen(
            [sys.executable, _watcher.__file__, str(self._owner)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=_session.current.stderr,
            pass_fds=_daemon.lifelines,
            start_new_session=True,  # so that it outlasts a signal to the whole group
        )
        self.tell(client=client._settings, path=[Path(__file__).parents[1], *sys.path])

    def tell(self, **facts: Any) -> None:
        """Updates what `_deaths.record` would get."""
        if self._watcher and self._watcher.stdin:
            with suppress(BrokenPipeError):
                self._watcher.stdin.write(json.dumps(plain(facts)).encode() + b"\n")

    def close(self) -> None:
        if self._watcher and os.getpid() == self._owner:
            with self._watcher:
                self._watcher.kill()

    def time(self, call: Callable[[], _T], timeout_s: float) -> tuple[_T, int]:
        """The call's result and its nanoseconds, or TimedOutError."""
        message = f"it timed out after {timeout_s:g} s"
        deadline = time.monotonic() + timeout_s
        try:
            with _interruptible(deadline):
                self.tell(deadline=deadline, grace_s=GRACE_S, overdue=message)
                began = time.perf_counter_ns()
                result = call()
                elapsed = time.perf_counter_ns() - began
        except _Interruption as interruption:
            raise TimedOutError(message) from interruption
        finally:
            self.tell(deadline=None)
        if elapsed > timeout_s * 1e9:
            raise TimedOutError(message)
        return result, elapsed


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
