"""The child's side of isolate=True."""

import json
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from keval._arrays import Bytes
from keval._conduct import tools_intact
from keval._faults import WrongResultError
from keval._http import Document, KevalError, plain
from keval._kernel import Kernel
from keval._signature import is_refusal
from keval._watch import TimedOutError, Watch


@dataclass
class Deferred:
    """Stands for a function that only the child may load, since loading runs its code."""

    load: Callable[[], Callable[..., Any]]

    def __call__(self, *arguments: Any) -> Any:
        raise AssertionError("only the child calls it")


@dataclass
class Recipe:
    fn: Callable[..., Any]
    make: Callable[..., Kernel]  # takes the function, and `watch` by name


def main(pipe: Connection, recipe: Recipe | bytes) -> None:
    """The calls have a new thread, since OpenMP's pool for this one didn't survive the fork. This
    one ends the process if its parent dies."""
    os.setsid()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name in [each for each in os.environ if each.startswith("KEVAL_")]:
        del os.environ[name]
    threading.Thread(target=_Server(pipe).serve, args=(recipe,), daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.killpg(0, signal.SIGKILL)


def _resolved(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Whatever loading raises is the solution's fault."""
    try:
        return fn.load() if isinstance(fn, Deferred) else fn
    except Exception as error:
        raise WrongResultError(f"{type(error).__name__}: {error}") from error


class _Server:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._watch = pipe, Watch(None)
        self._kernels: dict[tuple[int, int] | None, Any] = {}

    def serve(self, recipe: Recipe | bytes) -> None:
        try:
            self._answer(self._load, recipe)
            while True:
                name, *arguments = self._pipe.recv()
                self._answer(self._fit if name == "fit" else self._run, *arguments)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        finally:
            os._exit(1)

    def _answer(self, act: Callable[..., tuple[Document, list[Bytes]]], *arguments: Any) -> None:
        try:
            reply, outputs = act(*arguments)
        except Exception as error:
            reply, outputs = self._describe(error), []
        for stream in (sys.stdout, sys.stderr):  # it will be killed, with no time for that
            stream.flush()
        self._pipe.send_bytes(json.dumps(plain(reply | {"outputs": len(outputs)})).encode())
        for each in outputs:
            self._pipe.send_bytes(each.tobytes())

    def _load(self, given: Recipe | bytes) -> tuple[Document, list[Bytes]]:
        with tools_intact():
            recipe = pickle.loads(given) if isinstance(given, bytes) else given
            fn = _resolved(recipe.fn)
        self._kernels[None] = recipe.make(fn, watch=self._watch)
        return {}, []

    def _fit(self, spec: Document, timeout_s: float) -> tuple[Document, list[Bytes]]:
        return {"fields": self._kernels[None].fit(spec, timeout_s)}, []

    def _run(self, backward: tuple[int, int] | None, *call: Any) -> tuple[Document, list[Bytes]]:
        if backward and backward not in self._kernels:
            from keval._backward import BackwardKernel

            self._kernels[backward] = BackwardKernel(self._kernels[None], *backward, self._watch)
        kernel = self._kernels[backward]
        outputs = kernel.run(*call)
        times = [kernel.last_call_ns, kernel.last_device_ns]
        return {"times": times, "remark": kernel.remark}, outputs

    def _describe(self, error: Exception) -> Document:
        name = type(error).__name__
        reply = {"name": name, "message": str(error), "traceback": traceback.format_exc()}
        if isinstance(error, TimedOutError):
            error = WrongResultError(str(error), "timeout", "a call timed out")
        elif self._kernels and self._kernels[None].arrays.trouble():
            error = WrongResultError(f"it raised {name}: {error}", None, "the device was lost")
        if isinstance(error, WrongResultError):
            fault = {"message": str(error), "kind": error.kind, "last_straw": error.last_straw}
            return reply | fault | {"error": "wrong"}
        roles = {
            "skip": isinstance(error, NotImplementedError),
            "unjudged": isinstance(error, KevalError),
            "refusal": is_refusal(error),
        }
        return reply | {"error": next((role for role, fits in roles.items() if fits), "raised")}
