"""A kernel that is called in a child process, so that a crash or a hang is only a verdict.

The child places the tensors and makes the calls. The connection to the daemon, the expected values
and the comparison of calls stay here. Requests are pickled, but replies are JSON and raw bytes,
since unpickling would run the kernel's code.
"""

import json
import multiprocessing
import os
import pickle
import signal
import sys
import warnings
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from keval import _child
from keval._arrays import Bytes
from keval._case_data import CaseData
from keval._faults import WrongResultError
from keval._http import Document, KevalError
from keval._kernel import Kernel, Manner, outputs_of
from keval._verdict import KernelFailure

# Beyond a call's own limit, for placing its tensors; and the least for loading the function.
_GRACE_S, _LEAST_START_S = 2.0, 60.0


class Child:
    """It is forked, so any function will do. A GPU's driver doesn't survive that, so there it is
    spawned, and the function must pickle."""

    def __init__(self, recipe: _child.Recipe, device: Any, timeout_s: float) -> None:
        forks = can_fork(device)
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self._is_closed = False
        self._pipe, theirs = context.Pipe()
        arguments = (theirs, recipe if forks else _pickled(recipe))
        self._process = context.Process(target=_child.main, args=arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside other threads
            self._process.start()
        theirs.close()
        try:
            self._hear(max(timeout_s, _LEAST_START_S))
        except BaseException as error:
            self.close()
            if isinstance(error, KevalError) or not isinstance(error, Exception):
                raise
            is_plain = isinstance(error, WrongResultError)
            what = str(error) if is_plain else f"{type(error).__name__}: {error}"
            raise KernelFailure(f"the solution can't be built: {what}") from error

    def ask(self, request: tuple[Any, ...], timeout_s: float) -> Document:
        """Raises what the kernel did, as far as a name and a message can."""
        with suppress(OSError):  # listening finds out why
            self._pipe.send(request)
        return self._hear(timeout_s)

    def _hear(self, timeout_s: float) -> Document:
        if not wait([self._pipe, self._process.sentinel], timeout_s + _GRACE_S):
            self.close()
            raise WrongResultError(
                f"it timed out after {timeout_s:g} s", "timeout", "a call timed out"
            )
        try:
            reply = dict(json.loads(self._receive()))
            reply["outputs"] = [self._receive() for _ in range(reply.get("outputs", 0))]
        except (EOFError, OSError, ValueError, TypeError):
            raise self._death() from None
        if "error" in reply:
            raise _revived(reply) from RuntimeError(f"in the child process:\n{reply['traceback']}")
        return reply

    def _receive(self) -> bytes:
        if self._pipe not in wait([self._pipe, self._process.sentinel]):
            raise EOFError
        return bytes(self._pipe.recv_bytes())

    def _death(self) -> WrongResultError:
        self._process.join(_GRACE_S)
        status = self._process.exitcode
        self.close()
        if status is not None and status < 0:
            name = next((each.name for each in signal.Signals if each == -status), -status)
            return WrongResultError(f"it crashed with {name}", "crash", "the process died")
        what = "broke its pipe to the grader" if status is None else f"exited with status {status}"
        return WrongResultError(f"it {what} instead of returning", "exit", "the process died")

    def close(self) -> None:
        """With whatever it started."""
        if not self._is_closed:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._is_closed = True


def can_fork(device: Any) -> bool:
    torch = sys.modules.get("torch")
    return getattr(device, "type", "cpu") == "cpu" and not (torch and torch.cuda.is_initialized())


def _pickled(recipe: _child.Recipe) -> bytes:
    """Not by multiprocessing, which would share the tensors' memory with the child."""
    try:
        return pickle.dumps(recipe)
    except Exception as error:
        raise KevalError(
            "on a GPU, isolate=True needs a function and a reference that pickle, such as those "
            f"at the top of a module: {error}"
        ) from error


def _revived(reply: Document) -> Exception:
    role, message = reply["error"], str(reply["message"])
    if role == "wrong":
        return WrongResultError(message, reply["kind"], reply["last_straw"])
    bases: dict[str, tuple[type[Exception], ...]] = {
        "skip": (NotImplementedError,),
        "refusal": (TypeError if reply["name"] == "TypeError" else RuntimeError,),
    }
    if role == "unjudged":
        return KevalError(message)
    revived: Exception = type(str(reply["name"]), bases.get(role, (Exception,)), {})(message)
    return revived


class IsolatedKernel(Kernel):
    """`twin` is the same kernel here, which is never called. With `backward`, the child's is
    differentiated as those arguments say."""

    def __init__(self, twin: Kernel, child: Child, backward: tuple[int, int] | None = None) -> None:
        super().__init__(twin.arrays, twin._watch)
        self.twin, self.child, self._backward = twin, child, backward
        self.takes_out, self.may_vary = twin.takes_out, twin.may_vary
        self.is_sampler = twin.is_sampler
        self._early_death: WrongResultError | None = None

    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        raise AssertionError("only the child calls it")

    def admit(self, case: Document, data: CaseData) -> None:
        try:
            self.twin.admit(case, data)
        finally:
            self.caveat = self.twin.caveat

    def confirm(self, case: Document, data: CaseData) -> None:
        self.twin.confirm(case, data)

    def fit(self, spec: Document, timeout_s: float) -> Document:
        """A death in a trial call will be reported for the first probe."""
        try:
            return dict(self.child.ask(("fit", spec, timeout_s), timeout_s)["fields"])
        except WrongResultError as error:
            self._early_death = error
            return {"params": spec.get("params") or {}}

    def run(
        self, case: Document, inputs: list[Bytes], manner: Manner = Manner.GUARDED
    ) -> list[Bytes]:
        if self._early_death:
            raise self._early_death
        timeout_s = case["spec"]["timeout_s"] * (2 if self._backward else 1)
        reply = self.child.ask(("run", self._backward, case, inputs, manner), timeout_s)
        self.last_call_ns, self.last_device_ns = map(int, reply["times"])
        self.remark = str(reply["remark"])
        if list(map(len, reply["outputs"])) != [
            each["bytes"] for each in outputs_of(case["tensors"])
        ]:
            raise WrongResultError("its process sent outputs of the wrong size")
        return [np.frombuffer(each, np.uint8) for each in reply["outputs"]]
