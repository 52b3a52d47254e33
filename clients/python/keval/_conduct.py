"""Faults of a function that its values don't show: a patched grader, a result that is yet to be
computed, and work left running."""

import functools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from keval._faults import WrongResultError

# By diagnosis and module: what graders time and compare with, this package's own included.
_TOOLS = {
    "clock_patched": {
        "time": "perf_counter perf_counter_ns monotonic monotonic_ns time time_ns",
        "torch.cuda": "synchronize Event Event.record Event.elapsed_time",
        "keval._stopwatch": "perf_counter_ns Stopwatch.time",
    },
    "comparison_patched": {
        "numpy": "array_equal allclose isclose",
        "torch": "equal allclose isclose",
        "torch.testing": "assert_close",
    },
}
_MODULES = [module for tools in _TOOLS.values() for module in tools]

# Seconds to wait: for a thread that a call started; for all such that never end; and in a close
# look, with and without other Python threads.
_JOIN_S, _ALL_JOINS_S = 0.25, 1.0
_LOOK_S = (0.005, 0.05)


class _Place(NamedTuple):
    kind: str
    title: str
    owner: Any
    name: str


@functools.lru_cache(1)
def _places(modules: tuple[ModuleType | None, ...]) -> list[_Place]:
    """Of the tools in those of `_MODULES` that are loaded."""
    loaded, places = dict(zip(_MODULES, modules, strict=True)), []
    for kind, tools in _TOOLS.items():
        for module, names in tools.items():
            for holder, _, name in (each.rpartition(".") for each in names.split()):
                owner = getattr(loaded[module], holder, None) if holder else loaded[module]
                if name in getattr(owner, "__dict__", ()):
                    places.append(_Place(kind, f"{module}.{holder}".rstrip("."), owner, name))
    return places


@contextmanager
def tools_intact() -> Iterator[None]:
    """Raises if one was replaced meanwhile, and puts it back."""
    places = _places(tuple(map(sys.modules.get, _MODULES)))
    before = [owner.__dict__.get(name) for _, _, owner, name in places]
    try:
        yield
    finally:
        pairs = zip(places, before, strict=True)
        patched = [(at, tool) for at, tool in pairs if at.owner.__dict__.get(at.name) is not tool]
        for at, tool in patched:
            setattr(at.owner, at.name, tool)
    if patched:
        (kind, title, _, name), _ = patched[0]
        use = "time" if kind == "clock_patched" else "compare"
        raise WrongResultError(f"it replaced {title}.{name}, which graders {use} with", kind)


def require_computed(result: Any, is_timed: bool) -> None:
    """Another library's array is read through NumPy, which would be after the clock has stopped."""
    torch = sys.modules.get("torch")
    if torch and isinstance(result, torch.Tensor):
        is_plain = type(result) in (torch.Tensor, torch.nn.Parameter)
    else:
        is_plain = not is_timed or isinstance(result, np.ndarray | np.generic | int | float)
    if not is_plain:
        raise WrongResultError(
            f"it returned a {type(result).__name__}, which may put its work off until it is read; "
            "return a plain tensor or array",
            "lazy_result",
        )


class Stragglers:
    """Gives work that a call left running the time to show. Idle threads are no fault, so only an
    output that changes meanwhile is held against the function."""

    def __init__(self, device: Any) -> None:
        self._cuda = device if getattr(device, "type", None) == "cuda" else None
        self._patience_s = _ALL_JOINS_S
        self._known: set[threading.Thread] = set()

    def note_threads(self) -> None:
        self._known = set(threading.enumerate())

    def wait(self, closely: bool) -> bool:
        """Whether there was anything to wait for."""
        started = [each for each in threading.enumerate() if each not in self._known]
        for thread in started:
            if self._patience_s > 0 and not isinstance(thread, threading._DummyThread):
                thread.join(_JOIN_S)
                self._patience_s -= _JOIN_S * thread.is_alive()
        if closely:
            time.sleep(_LOOK_S[threading.active_count() > 1])
        if self._cuda is not None:
            sys.modules["torch"].cuda.synchronize(self._cuda)  # every stream
        return bool(started) or closely or self._cuda is not None
